//! The contestants, behind the same few operations.

mod apalis;
mod graphile;
pub(crate) mod ours;

use anyhow::Result;

use self::apalis::Apalis;
use self::graphile::Graphile;
use self::ours::Ours;
use crate::database::Database;
use crate::plan::{Contestant, Trial, Way};
use crate::work::Work;

pub(crate) struct Queue {
    pub(crate) database: Database,
    library: Library,
}

enum Library {
    Ours(Ours),
    Apalis(Apalis),
    Graphile(Graphile),
}

macro_rules! on_any {
    ($library:expr, $name:ident => $body:expr) => {
        match $library {
            Library::Ours($name) => $body,
            Library::Apalis($name) => $body,
            Library::Graphile($name) => $body,
        }
    };
}

impl Queue {
    /// Makes the tables. It runs no call yet.
    pub(crate) async fn open(trial: &Trial) -> Result<Self> {
        let database = Database::open(trial)?;
        let orders = "CREATE TABLE IF NOT EXISTS orders (item integer)";
        database.execute(orders).await?;
        let library = match trial.contestant {
            Contestant::Ours => Library::Ours(Ours::open(trial).await?),
            Contestant::Apalis => Library::Apalis(Apalis::open(trial, &database).await?),
            Contestant::Graphile => Library::Graphile(Graphile::open(trial, &database).await?),
        };
        Ok(Self { database, library })
    }

    /// Starts a worker, which lasts as long as the process.
    pub(crate) async fn consume(&mut self, trial: &Trial) -> Result<()> {
        on_any!(&mut self.library, it => it.consume(trial).await)
    }

    /// Returns once the call is committed.
    pub(crate) async fn store(&self, way: Way, work: Work) -> Result<()> {
        match way {
            Way::Plain => on_any!(&self.library, it => it.store(work).await),
            Way::Transaction => {
                let mut transaction = self.database.begin_order().await?;
                on_any!(&self.library, it => it.store_in(&mut transaction, work).await)?;
                transaction.commit().await
            }
        }
    }

    /// Stores many calls in the library's fastest way.
    pub(crate) async fn fill(&self, count: u64, work: &Work) -> Result<()> {
        const CHUNK: u64 = 1000;
        for from in (0..count).step_by(CHUNK as usize) {
            let chunk = vec![work.clone(); CHUNK.min(count - from) as usize];
            on_any!(&self.library, it => it.store_all(chunk).await)?;
        }
        Ok(())
    }

    /// Counts up to `most` calls that the store does not yet show as ended.
    pub(crate) async fn unfinished(&self, most: u64) -> Result<u64> {
        let rows = on_any!(&self.library, it => it.unfinished());
        let sql = format!("SELECT count(*) FROM (SELECT 1 FROM {rows} LIMIT {most}) AS some_rows");
        Ok(self.database.number(&sql).await?.cast_unsigned())
    }
}
