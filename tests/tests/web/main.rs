//! The feature `web`, over real loopback sockets.

mod causes;
mod cost;
mod deferred;
mod errors;
mod handlers;
mod layer;
mod load;
mod negotiation;
mod server;
mod shutdown;
mod within;
