//! The jobs' rows in Redis. A job is a hash, and an exchange is one script.

use redis::{Script, Value, from_redis_value};

use super::connection::Connector;
use crate::store::format::wire::{self, FORMAT, from_micros, to_micros};
use crate::store::{Answer, Ask, Exchange, Fault, Lease, Reply, Row, Server, Stored, Write};

const READ: Write = Write {
    revision: -1,
    not_before: 0,
    lease: Lease::Until(0),
    row: Row {
        tick: 0,
        delay_from: None,
        replica: None,
        run: 0,
        held: false,
        wanted: false,
    },
};

/// Whether it was written, its format or else 0, and its other fields.
type Found = (bool, i32, Value);

pub(in crate::store) struct Redis {
    connector: Connector,
    script: Script,
    prefix: String,
}

impl Redis {
    pub(in crate::store) fn new(url: &str, namespace: &str) -> Result<Self, String> {
        Ok(Self {
            connector: Connector::new(url)?,
            script: Script::new(include_str!("exchange.lua")),
            // The length says where the namespace ends, whatever it contains.
            prefix: format!("async-core:{}:{namespace}:", namespace.len()),
        })
    }
}

impl Server for Redis {
    fn exchange<'a>(&'a mut self, asks: &'a [Ask]) -> Exchange<'a> {
        Box::pin(async move {
            let mut connection = self.connector.take().await?;
            let (mut call, read) = (self.script.arg(FORMAT), READ);
            for ask in asks {
                let write = ask.write.as_ref().unwrap_or(&read);
                let row = &write.row;
                let delay_from = row.delay_from.map(|time| to_micros(time).to_string());
                call.key(format!("{}{}", self.prefix, ask.job))
                    .arg((write.revision, to_micros(write.not_before)))
                    .arg(wire::lease(write.lease))
                    .arg((to_micros(row.tick), delay_from.unwrap_or_default()))
                    .arg(row.replica.as_deref().unwrap_or_default())
                    .arg((row.run, row.held, row.wanted));
            }
            let (now, found): (i64, Vec<Found>) = call.invoke_async(&mut connection).await?;
            self.connector.put_back(connection);
            Ok(Reply {
                now: from_micros(now),
                answers: found.into_iter().map(answer).collect::<Result<_, _>>()?,
            })
        })
    }
}

fn answer((written, format, fields): Found) -> Result<Answer, Fault> {
    wire::check_format(format)?;
    let stored = (format != 0).then(|| stored(fields)).transpose()?;
    Ok(Answer { written, stored })
}

fn stored(fields: Value) -> Result<Stored, Fault> {
    let (revision, lease_until, tick, delay_from, replica, run, held, wanted) =
        from_redis_value(fields)?;
    let given = |text: String| (!text.is_empty()).then_some(text);
    let delay_from = given(delay_from).map(|text| text.parse()).transpose()?;
    Ok(Stored {
        revision,
        lease_until: from_micros(lease_until),
        row: Row {
            tick: from_micros(tick),
            delay_from: delay_from.map(from_micros),
            replica: given(replica),
            run,
            held,
            wanted,
        },
    })
}
