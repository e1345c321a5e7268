//! Makes tests of functions that take a store's kind. The durable calls' tests use this file too.

macro_rules! cases {
    ($kind:ident, $attributes:tt, $($module:ident::{$($case:ident),+ $(,)?}),+) => {
        $($(cases!(@one $kind, $attributes, $module, $case);)+)+
    };
    (@one $kind:ident, [$(#[$attribute:meta])*], $module:ident, $case:ident) => {
        #[test]
        $(#[$attribute])*
        fn $case() {
            crate::$module::$case(crate::servers::Kind::$kind);
        }
    };
}
