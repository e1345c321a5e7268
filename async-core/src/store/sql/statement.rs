//! Builds statements in either dialect. A value only ever enters one as a parameter.

use std::borrow::Cow;
use std::sync::Arc;

use serde::ser::{Serialize, Serializer};

use crate::time::Timer;

#[derive(Clone)]
pub(crate) enum Dialect {
    /// Its processes share a machine, so it goes by the app's clock.
    Sqlite(Arc<Timer>),
    /// With the tables' schema, quoted.
    #[cfg(feature = "postgres")]
    Postgres(Arc<str>),
}

pub(crate) enum Parameter<'a> {
    Int(i64),
    Text(Cow<'a, str>),
    #[cfg(feature = "postgres")]
    Column(Column<'a>),
}

pub(crate) enum Column<'a> {
    Int(Vec<Option<i64>>),
    Text(Vec<Option<&'a str>>),
}

impl<'a> Column<'a> {
    pub(in crate::store) fn ints<T, V: Into<Option<i64>>>(
        rows: impl IntoIterator<Item = T>,
        value: impl Fn(T) -> V,
    ) -> Self {
        Self::Int(rows.into_iter().map(|row| value(row).into()).collect())
    }

    pub(in crate::store) fn texts<T, V: Into<Option<&'a str>>>(
        rows: impl IntoIterator<Item = T>,
        value: impl Fn(T) -> V,
    ) -> Self {
        Self::Text(rows.into_iter().map(|row| value(row).into()).collect())
    }

    fn len(&self) -> usize {
        match self {
            Self::Int(values) => values.len(),
            Self::Text(values) => values.len(),
        }
    }
}

pub(crate) struct Statement<'a> {
    pub(crate) text: String,
    pub(crate) parameters: Vec<Parameter<'a>>,
}

/// A statement's place in its transaction.
#[derive(Clone, Copy)]
pub(in crate::store) struct Step(pub(super) usize);

/// Each method gives a piece of the statement that is being written, and `push` ends that.
pub(crate) struct Sql<'a> {
    dialect: Dialect,
    parameters: Vec<Parameter<'a>>,
    pub(crate) statements: Vec<Statement<'a>>,
}

impl<'a> Sql<'a> {
    pub(crate) fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            parameters: Vec::new(),
            statements: Vec::new(),
        }
    }

    pub(in crate::store) fn push(&mut self, text: String) -> Step {
        let parameters = std::mem::take(&mut self.parameters);
        self.statements.push(Statement { text, parameters });
        Step(self.statements.len() - 1)
    }

    fn bind(&mut self, parameter: Parameter<'a>) -> String {
        self.parameters.push(parameter);
        format!("${}", self.parameters.len())
    }

    pub(in crate::store) fn int(&mut self, value: i64) -> String {
        self.bind(Parameter::Int(value))
    }

    pub(in crate::store) fn text(&mut self, value: impl Into<Cow<'a, str>>) -> String {
        self.bind(Parameter::Text(value.into()))
    }

    fn json(&mut self, value: &impl Serialize) -> String {
        let text = serde_json::to_string(value).expect("numbers and texts always serialize");
        format!("json_each({})", self.text(text))
    }

    pub(in crate::store) fn table(&self, name: &str) -> String {
        match &self.dialect {
            Dialect::Sqlite(_) => name.into(),
            #[cfg(feature = "postgres")]
            Dialect::Postgres(schema) => format!("{schema}.{name}"),
        }
    }

    /// The store's clock, in microseconds since the Unix epoch.
    pub(in crate::store) fn now(&mut self) -> String {
        match &self.dialect {
            Dialect::Sqlite(timer) => self.int(timer.clock().now().wall.div_euclid(1000) as i64),
            #[cfg(feature = "postgres")]
            Dialect::Postgres(_) => {
                "(date_part('epoch', statement_timestamp()) * 1000000)::bigint".into()
            }
        }
    }

    /// A table `given` with these columns, whose rows keep their order.
    pub(in crate::store) fn given<const N: usize>(
        &mut self,
        columns: [(&str, Column<'a>); N],
    ) -> String {
        let names = columns.each_ref().map(|(name, _)| *name);
        let columns = columns.map(|(_, column)| column);
        match self.dialect {
            Dialect::Sqlite(_) => {
                let row = |row| columns.each_ref().map(|column| Field(column, row));
                let rows = Vec::from_iter((0..columns[0].len()).map(row));
                let rows = self.json(&Vec::from_iter(rows.iter().map(|row| &row[..])));
                let picks = (0..)
                    .zip(names)
                    .map(|(at, it)| format!("value ->> {at} AS {it}"));
                let picks = Vec::from_iter(picks).join(", ");
                format!("(SELECT {picks} FROM {rows}) AS given")
            }
            // That is planned in a fraction of the time.
            #[cfg(feature = "postgres")]
            Dialect::Postgres(_) if columns[0].len() == 1 => {
                let values = columns.map(|column| match column {
                    Column::Int(it) => it[0].map_or("NULL::bigint".into(), |it| self.int(it)),
                    Column::Text(it) => it[0].map_or("NULL::text".into(), |it| self.text(it)),
                });
                format!(
                    "(SELECT {}) AS given({})",
                    values.join(", "),
                    names.join(", ")
                )
            }
            #[cfg(feature = "postgres")]
            Dialect::Postgres(_) => {
                let arrays = columns.map(|column| self.bind(Parameter::Column(column)));
                let (arrays, names) = (arrays.join(", "), names.join(", "));
                format!("unnest({arrays}) AS given({names})")
            }
        }
    }

    /// Follows a column, which must be one of `values`.
    pub(in crate::store) fn among(&mut self, values: impl IntoIterator<Item = i64>) -> String {
        let values = Vec::from_iter(values.into_iter().map(Some));
        match self.dialect {
            Dialect::Sqlite(_) => format!("IN (SELECT value FROM {})", self.json(&values)),
            #[cfg(feature = "postgres")]
            Dialect::Postgres(_) => {
                format!(
                    "= ANY ({})",
                    self.bind(Parameter::Column(Column::Int(values)))
                )
            }
        }
    }

    /// As [`among`](Self::among), for what `query` gives. That runs exactly once.
    pub(in crate::store) fn among_those(&self, query: &str) -> String {
        match self.dialect {
            Dialect::Sqlite(_) => format!("IN ({query})"),
            #[cfg(feature = "postgres")]
            Dialect::Postgres(_) => format!("= ANY (ARRAY({query}))"),
        }
    }

    /// A clause that locks rows. SQLite needs none, as it has one writer at a time.
    pub(in crate::store) fn locking(&self, clause: &'static str) -> &'static str {
        if self.is_sqlite() { "" } else { clause }
    }

    pub(in crate::store) fn is_sqlite(&self) -> bool {
        matches!(self.dialect, Dialect::Sqlite(_))
    }
}

/// One row of a column.
struct Field<'a>(&'a Column<'a>, usize);

impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Column::Int(values) => values[self.1].serialize(serializer),
            Column::Text(values) => values[self.1].serialize(serializer),
        }
    }
}
