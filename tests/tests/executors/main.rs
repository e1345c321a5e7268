//! What executors and handles promise, for `fn`s, `async fn`s and both on one pool.

/// Runs each named function, which takes a [`rig::Kind`], as one test for each kind.
macro_rules! for_every_kind {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::rig::Kind;

            #[test]
            fn plain() {
                super::$test(Kind::Plain);
            }

            #[test]
            fn asynchronous() {
                super::$test(Kind::Async);
            }

            #[test]
            fn mixed() {
                super::$test(Kind::Mixed);
            }
        }
    )*};
}

mod cancel;
mod causes;
mod context;
mod drops;
mod elastic;
mod failures;
mod handles;
mod helper_threads;
mod log;
mod nesting;
mod policies;
mod reconfigure;
mod retry;
mod rig;
mod runtimes;
mod sizing;
mod stack;
mod stats;
mod test_apps;
mod threads;
mod timeout;
mod waiting;
mod warnings;
