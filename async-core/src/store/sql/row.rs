//! What statements give back.

use super::statement::Step;

/// A truth value is 0 or 1.
pub(in crate::store) enum Value {
    Null,
    Int(i64),
    Text(String),
}

/// Read from left to right.
pub(in crate::store) struct Row(std::vec::IntoIter<Value>);

impl Row {
    pub(in crate::store) fn new(values: Vec<Value>) -> Self {
        Self(values.into_iter())
    }

    pub(in crate::store) fn optional_int(&mut self) -> Option<i64> {
        match self.0.next()? {
            Value::Int(number) => Some(number),
            _ => None,
        }
    }

    pub(in crate::store) fn optional_text(&mut self) -> Option<String> {
        match self.0.next()? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(in crate::store) fn int(&mut self) -> i64 {
        self.optional_int().unwrap_or_default()
    }

    pub(in crate::store) fn count(&mut self) -> u32 {
        self.int().clamp(0, u32::MAX.into()) as u32
    }

    pub(in crate::store) fn flag(&mut self) -> bool {
        self.int() != 0
    }

    pub(in crate::store) fn text(&mut self) -> String {
        self.optional_text().unwrap_or_default()
    }
}

/// The rows of each statement of a transaction.
pub(in crate::store) struct Results(pub(in crate::store) Vec<Vec<Row>>);

impl Results {
    /// A step that was left out has none.
    pub(in crate::store) fn of(
        &mut self,
        step: impl Into<Option<Step>>,
    ) -> std::vec::IntoIter<Row> {
        let rows = step.into().map(|step| std::mem::take(&mut self.0[step.0]));
        rows.unwrap_or_default().into_iter()
    }
}
