use std::fmt;
use std::str::FromStr;

use crate::{ParseError, words};

/// What a job does when it falls due while its last run is still going.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Overlap {
    /// One run follows the current one, however many fell due meanwhile.
    #[default]
    Queue,
    /// The run is skipped.
    Skip,
    /// The runs go on side by side.
    Allow,
}

/// What a job does about the runs it missed in a stall, a suspend or a clock jump.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Misfire {
    /// One run stands for all that were missed.
    #[default]
    Once,
    /// The job waits for its next time.
    Skip,
}

macro_rules! keywords {
    ($policy:ident { $($variant:ident = $keyword:literal),+ }) => {
        impl FromStr for $policy {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                words::choose(text, &[$(($keyword, Self::$variant)),+])
            }
        }

        impl fmt::Display for $policy {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $keyword),+ })
            }
        }
    };
}

keywords!(Overlap { Queue = "queue", Skip = "skip", Allow = "allow" });
keywords!(Misfire { Once = "once", Skip = "skip" });
