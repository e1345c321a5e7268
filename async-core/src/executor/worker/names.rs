//! Thread names: the executor's prefix and a number that is never used twice.

use std::ops::Range;
use std::sync::Arc;

use crate::sync::Mutex;

#[derive(Clone)]
pub(super) struct Names {
    prefix: Arc<str>,
    numbers: Arc<Mutex<Numbers>>,
}

#[derive(Default)]
struct Numbers {
    last: usize,
    reserved: Range<usize>,
}

impl Names {
    pub(super) fn new(prefix: &str) -> Self {
        Self {
            prefix: prefix.into(),
            numbers: Arc::default(),
        }
    }

    pub(super) fn next(&self) -> String {
        let mut numbers = self.numbers.lock();
        numbers.last += 1;
        if numbers.reserved.contains(&numbers.last) {
            numbers.last = numbers.reserved.end;
        }
        format!("{}{}", self.prefix, numbers.last)
    }

    /// Gives names for a runtime: first the `count` numbers that follow `after`, then the next free.
    pub(super) fn reserve(&self, after: usize, count: usize) -> impl Fn() -> String + use<> {
        // A core of millions means "no limit", and would make for silly names.
        let first = after.min(1000) + 1;
        self.numbers.lock().reserved = first..first + count;
        let (names, reserved) = (self.clone(), Mutex::new(first..first + count));
        move || match reserved.lock().next() {
            Some(number) => format!("{}{number}", names.prefix),
            None => names.next(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Names;

    #[test]
    fn a_runtime_takes_the_numbers_after_the_core() {
        let names = Names::new("mail-");
        let runtime = names.reserve(2, 2);
        let given = [
            runtime(),
            runtime(),
            names.next(),
            names.next(),
            names.next(),
            runtime(),
        ];
        assert_eq!(
            given,
            ["mail-3", "mail-4", "mail-1", "mail-2", "mail-5", "mail-6"]
        );
    }
}
