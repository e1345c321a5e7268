//! Sockets inside tasks.

use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Instant;

use anyhow::Result;
use async_core::async_task;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::pools::{start_app, tokio_runtime};
use crate::races::micros;
use crate::workload::{Contestant, Figures, Group, Metric, OURS, Workload};

const ROUND_TRIPS: usize = 12_800;

pub(super) fn group() -> Group {
    let workloads = [1, 64].map(|connections| {
        let ours = Contestant::new(OURS, move || {
            let _app = start_app(2 * connections)?;
            echo(connections, converse_in_task)
        });
        let tokio = Contestant::new("tokio", move || {
            let runtime = tokio_runtime(2 * connections)?;
            echo(connections, |end| runtime.spawn(converse(end)))
        });
        Workload::new(
            format!("tcp/{connections}"),
            &[Metric::cost("µs")],
            [ours, tokio.target(1.0 / 1.1)],
        )
    });
    Group {
        title: "TCP echo inside tasks",
        about: "The time for each round trip of 64 bytes on loopback, over 1 and 64 connections. Each end is a task.",
        workloads: workloads.into(),
    }
}

/// One end of a connection.
struct End {
    stream: TcpStream,
    speaks_first: bool,
    round_trips: usize,
}

async fn converse(end: End) -> io::Result<()> {
    end.stream.set_nodelay(true)?;
    end.stream.set_nonblocking(true)?;
    let mut stream = tokio::net::TcpStream::from_std(end.stream)?;
    let mut message = [0; 64];
    for _ in 0..end.round_trips {
        if end.speaks_first {
            stream.write_all(&message).await?;
        }
        stream.read_exact(&mut message).await?;
        if !end.speaks_first {
            stream.write_all(&message).await?;
        }
    }
    Ok(())
}

#[async_task]
async fn converse_in_task(end: End) -> io::Result<()> {
    converse(end).await
}

fn echo<H, E>(connections: usize, spawn: impl Fn(End) -> H) -> Result<Figures>
where
    H: Future<Output = Result<io::Result<()>, E>>,
    anyhow::Error: From<E>,
{
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let time = |total: usize| {
        let round_trips = total / connections;
        let mut ends = Vec::new();
        for _ in 0..connections {
            let client = TcpStream::connect(listener.local_addr()?)?;
            let pair = [(listener.accept()?.0, false), (client, true)];
            ends.extend(pair.map(|(stream, speaks_first)| End {
                stream,
                speaks_first,
                round_trips,
            }));
        }
        let began = Instant::now();
        for task in ends.into_iter().map(&spawn).collect::<Vec<_>>() {
            futures_executor::block_on(task)??;
        }
        anyhow::Ok(micros(began.elapsed()) / total as f64)
    };
    time(ROUND_TRIPS / 10)?;
    Ok(vec![time(ROUND_TRIPS)?])
}
