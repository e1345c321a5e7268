//! The jobs' rows in Redis. A job is a hash, and an exchange is one script.

use redis::Script;

use super::connection::{Connection, Connector};
use super::instance::Instance;
use crate::store::{Ask, Exchange, Fault, Server, wire};

pub(in crate::store) struct Redis {
    connector: Connector,
    /// Kept only after an exchange that succeeded. It is used even if it has closed since, so that
    /// a caller cannot reach a restarted server without seeing a request fail.
    idle: Option<(Connection, Instance)>,
    script: Script,
    prefix: String,
}

impl Redis {
    pub(in crate::store) fn new(url: &str, namespace: &str) -> Result<Self, Fault> {
        Ok(Self {
            connector: Connector::new(url)?,
            idle: None,
            script: Script::new(include_str!("exchange.lua")),
            // The length says where the namespace ends, whatever it contains.
            prefix: format!("async-core:{}:{namespace}:", namespace.len()),
        })
    }
}

impl Server for Redis {
    fn exchange<'a>(&'a mut self, asks: &'a [Ask]) -> Exchange<'a> {
        Box::pin(async move {
            let (mut connection, instance) = match self.idle.take() {
                Some(idle) => idle,
                None => {
                    let mut connection = self.connector.connect().await?;
                    let instance = Instance::behind(&mut connection.client).await?;
                    (connection, instance)
                }
            };
            let mut call = self.script.arg((wire::FORMAT, wire::OLDEST_READER));
            call.arg((&instance.name, instance.trusted_since));
            for ask in asks {
                call.key(format!("{}{}", self.prefix, ask.job));
                call.arg(&wire::encode(ask).map(Option::unwrap_or_default)[..]);
            }
            let (now, found) = call.invoke_async(&mut connection.client).await?;
            self.idle = Some((connection, instance));
            wire::decode(asks, now, found)
        })
    }
}
