//! The jobs' rows in Redis. A job is a hash, and an exchange is one script.

use redis::Script;

use super::connection::Connector;
use super::instance::Instance;
use crate::store::{Ask, Exchange, Server, wire};

pub(in crate::store) struct Redis {
    connector: Connector,
    /// What is behind the latest connection.
    instance: Instance,
    script: Script,
    prefix: String,
}

impl Redis {
    pub(in crate::store) fn new(url: &str, namespace: &str) -> Result<Self, String> {
        Ok(Self {
            connector: Connector::new(url)?,
            instance: Instance::default(),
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
            if self.connector.is_new() {
                self.instance = Instance::behind(&mut connection).await?;
            }
            let mut call = self.script.arg((wire::FORMAT, wire::OLDEST_READER));
            call.arg((&self.instance.name, self.instance.trusted_since));
            for ask in asks {
                call.key(format!("{}{}", self.prefix, ask.job));
                call.arg(&wire::encode(ask).map(Option::unwrap_or_default)[..]);
            }
            let (now, found) = call.invoke_async(&mut connection).await?;
            self.connector.put_back(connection);
            wire::decode(asks, now, found)
        })
    }
}
