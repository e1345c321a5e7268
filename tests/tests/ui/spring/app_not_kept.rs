#![deny(unused_must_use)]

fn main() -> Result<(), async_core::StartError> {
    async_core::App::builder().start()?;
    Ok(())
}
