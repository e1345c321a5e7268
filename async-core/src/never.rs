//! Names `!`, which stable Rust allows only as a return type.

/// The type of a closure's result when it can only panic or exit.
pub(crate) type Never = <fn() -> ! as Returns>::Output;

/// A function pointer's return type.
pub trait Returns {
    type Output;
}

impl<R> Returns for fn() -> R {
    type Output = R;
}
