//! Tells a free function from an associated one, which its attribute cannot.

/// The type of a constant that only a free function's attribute can name.
#[diagnostic::on_unimplemented(
    message = "this associated function needs `#[component]` on its `impl` block",
    label = "this function is in an `impl` block"
)]
pub trait FreeFunction {}

#[diagnostic::do_not_recommend]
impl FreeFunction for u8 {}

// With one impl, inference would choose it.
#[diagnostic::do_not_recommend]
impl FreeFunction for u16 {}

/// Refuses an associated function outside a `#[component]`.
pub fn stands_alone(_marker: impl FreeFunction) {}
