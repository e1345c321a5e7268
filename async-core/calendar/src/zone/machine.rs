//! The machine's zone. It goes by its IANA name where it has one, so that it gets the newest rules,
//! and needs no zone files.

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use jiff_core::tz::posix;

use super::rules::{self, Name, Rules};
use crate::ParseError;

const LOCALTIME: &str = "/etc/localtime";

#[derive(Clone, Copy)]
pub(super) enum Machine {
    Named(Name),
    Unnamed(&'static Rules),
}

impl Machine {
    fn unnamed(rules: Rules) -> Self {
        Self::Unnamed(Box::leak(Box::new(rules)))
    }
}

pub(super) fn zone() -> &'static Result<Machine, ParseError> {
    static ZONE: LazyLock<Result<Machine, ParseError>> = LazyLock::new(|| {
        let variable = env::var_os("TZ").unwrap_or(LOCALTIME.into());
        let variable = variable.to_string_lossy();
        match variable.trim().trim_start_matches(':') {
            "" => Ok(utc()),
            "localtime" | LOCALTIME => from_system(),
            text => ParseError::parsing("time zone in the variable TZ,", text, from_variable),
        }
    });
    &ZONE
}

fn utc() -> Machine {
    Machine::Named(Name::find("UTC").expect("UTC is bundled"))
}

/// `TZ` holds a name, a file or a POSIX rule, and the C library tries them in that order.
fn from_variable(text: &str) -> Result<Machine, String> {
    let rule = || posix::TimeZone::parse(text).ok().map(Rules::Posix);
    (Name::find(text).map(Machine::Named))
        .or_else(|| from_file(&rules::folder().join(text), name_in(Path::new(text))))
        .or_else(|| rule().map(Machine::unnamed))
        .ok_or_else(|| rules::advice(text))
}

fn from_system() -> Result<Machine, ParseError> {
    let setting = iana_time_zone::get_timezone().ok();
    let path = Path::new(LOCALTIME);
    match from_file(path, setting.and_then(|name| Name::find(&name))) {
        Some(zone) => Ok(zone),
        None if path.symlink_metadata().is_err() => Ok(utc()),
        None => Err(ParseError::new(format!(
            r#"{LOCALTIME} is not a time zone; set the variable TZ to a name such as "Europe/Berlin""#
        ))),
    }
}

/// The zone of a file that may be missing. Its name is that of its link's target, `stated`, or that
/// of the system's file that it is a copy of.
fn from_file(path: &Path, stated: Option<Name>) -> Option<Machine> {
    let linked = fs::read_link(path).ok().and_then(|target| name_in(&target));
    let mut names = linked.into_iter().chain(stated);
    let Some(rules) = Rules::read(path) else {
        return names.next().map(Machine::Named);
    };
    let (bytes, folder) = (fs::read(path).ok(), rules::folder());
    let originals = Name::all().filter(|name| fs::read(folder.join(name.as_str())).ok() == bytes);
    // A name can be wrong: mounting a host's `/etc/localtime` in a container replaces the file that
    // the link points to.
    let name = (names.chain(originals)).find(|name| share_history(name.rules(), &rules));
    Some(name.map_or_else(|| Machine::unnamed(rules), Machine::Named))
}

/// The name at the end of a path such as `/usr/share/zoneinfo/posix/Asia/Shanghai`.
fn name_in(path: &Path) -> Option<Name> {
    let path = path.to_str()?;
    let name = path.rsplit("zoneinfo/").next()?;
    Name::find(
        name.trim_start_matches("posix/")
            .trim_start_matches("right/"),
    )
}

/// Whether the offsets agree in each week from 1990 to 2015, as two versions of one zone's do.
fn share_history(a: &Rules, b: &Rules) -> bool {
    let mut weeks = (631_195_200..1_420_070_400).step_by(7 * 86_400);
    weeks.all(|instant| a.offset_at(instant) == b.offset_at(instant))
}
