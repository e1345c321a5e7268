//! Refuses two spellings of one of our keys in one file, since neither is the obvious winner.

use super::schema;
use super::tree::{Node, Table, Value, join};
use super::{Problem, Problems};

/// Leaves one spelling of each key in our tables. The application's own stay as they are.
pub(super) fn unify(root: Table, problems: &mut Problems) -> Table {
    let (mut ours, mut theirs) = (Table::default(), Table::default());
    for (key, node) in root.into_entries() {
        let side = if schema::table(&key).is_some() {
            &mut ours
        } else {
            &mut theirs
        };
        side.insert(&key, node);
    }
    theirs.overlay(unify_table(ours, "", problems));
    theirs
}

fn unify_table(table: Table, path: &str, problems: &mut Problems) -> Table {
    let mut entries: Vec<_> = table.into_entries().collect();
    entries.sort_by(|(_, a), (_, b)| a.place.cmp(&b.place));
    let mut unified = Table::default();
    for (key, Node { place, value }) in entries {
        let path = join(path, &key);
        let value = match value {
            Value::Table(inner) => Value::Table(unify_table(inner, &path, problems)),
            other => other,
        };
        let first = unified.spellings(&key).next().map(str::to_owned);
        match first.zip(unified.get_mut(&key)) {
            Some((first, earlier)) => {
                let message = format!(
                    "`{path}` is another spelling of `{first}`, which is set at {}",
                    earlier.place
                );
                problems.push(Problem::at(&place, message).fix("keep one of the two"));
                earlier.overlay(Node { place, value });
            }
            None => unified.insert(&key, Node { place, value }),
        }
    }
    unified
}
