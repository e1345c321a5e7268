//! Works out which executors an app has, and which of them each annotated function gets.

use std::collections::BTreeMap;

use async_calendar::words::{closest, fold_name};
use tokio::runtime::Handle;

use super::bindings::Bindings;
use crate::config::{Place, Problem, Problems, Settings};
use crate::executor::{DEFAULT, SCHEDULER, SettingError};
use crate::registry::TaskFn;
use crate::{Config, ExecutorConfig, ExecutorSettings, RuntimeMode};

/// Whom an app serves.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Process,
    Test,
}

/// Each executor's name as first written, and its keys, by folded name.
type Defined = BTreeMap<String, (String, ExecutorConfig)>;

pub(super) struct Pools {
    /// The executors whose settings hold.
    pub(super) resolved: BTreeMap<String, (ExecutorConfig, ExecutorSettings)>,
    pub(super) bindings: Bindings,
}

impl Pools {
    pub(super) fn check(
        in_code: &BTreeMap<String, ExecutorConfig>,
        config: &Config,
        settings: &Settings,
        mode: Mode,
        problems: &mut Problems,
    ) -> Self {
        let mut defined = merge(in_code, settings);
        let mut bindings = Bindings::default();
        for function in TaskFn::all() {
            let table = settings.tasks.get(&function.id());
            let place = || {
                let table = table.filter(|table| table.options.executor.is_some());
                let key = table.and_then(|table| config.place(&["tasks", &table.name, "executor"]));
                key.or_else(|| Some(Place::task(function)))
            };
            let mut options = match config.task_options(settings, function) {
                Ok(options) => options,
                Err(_) if mode == Mode::Test => table
                    .map(|it| it.options.clone())
                    .unwrap_or_default()
                    .over(&function.options()),
                Err(error) => {
                    problems.push(Problem::new(place(), format!("its executor: {error}")));
                    continue;
                }
            };
            // A reload may take the table away, and cannot add the attribute's executor then.
            if mode == Mode::Test && table.is_some() {
                let own = config.task_options(&Settings::default(), function).ok();
                if let Some(name) = own.and_then(|own| own.executor) {
                    define(&mut defined, &name, &ExecutorConfig::new());
                }
            }
            let name = options.executor.take().unwrap_or_else(|| DEFAULT.into());
            if !defined.contains_key(&fold_name(&name)) {
                match mode {
                    Mode::Test => define(&mut defined, &name, &ExecutorConfig::new()),
                    // The table may well be in the layer that could not be read.
                    Mode::Process if !config.is_whole() => {}
                    Mode::Process => problems.push(unconfigured(place(), &name, &defined, config)),
                }
            }
            bindings.add(function, name, &options);
        }
        let resolve = |(name, keys): (String, ExecutorConfig)| {
            let errors = match keys.resolve(&name).and_then(check_runtime) {
                Ok(resolved) => return Some((name, (keys, resolved))),
                Err(errors) => errors,
            };
            problems.extend(
                errors
                    .into_iter()
                    .map(|it| setting_problem(config, &name, it)),
            );
            None
        };
        Self {
            resolved: defined.into_values().filter_map(resolve).collect(),
            bindings,
        }
    }
}

/// Lays the file's executors over those defined in code and the two that always exist.
pub(super) fn merge(in_code: &BTreeMap<String, ExecutorConfig>, settings: &Settings) -> Defined {
    let built_in = [DEFAULT, SCHEDULER].map(|it| (it.into(), (it.into(), ExecutorConfig::new())));
    let mut defined = Defined::from(built_in);
    for (name, keys) in in_code.iter().chain(&settings.executors) {
        define(&mut defined, name, keys);
    }
    defined
}

fn define(defined: &mut Defined, name: &str, keys: &ExecutorConfig) {
    let new = || (name.to_owned(), ExecutorConfig::new());
    let (_, below) = defined.entry(fold_name(name)).or_insert_with(new);
    *below = keys.clone().over(below);
}

pub(super) fn setting_problem(config: &Config, executor: &str, error: SettingError) -> Problem {
    let place = config
        .place(&["executors", executor, error.key])
        .or_else(|| config.place(&["executors", executor]));
    Problem::new(place, format!("executor `{executor}`: {}", error.message))
}

fn check_runtime(settings: ExecutorSettings) -> Result<ExecutorSettings, Vec<SettingError>> {
    if settings.runtime == RuntimeMode::Shared && Handle::try_current().is_err() {
        let message = "`runtime` is \"shared\", but the app is not being started inside a tokio \
                       runtime; start it from `#[tokio::main]`, or remove the key";
        return Err(vec![SettingError {
            key: "runtime",
            message: message.into(),
        }]);
    }
    Ok(settings)
}

fn unconfigured(place: Option<Place>, name: &str, defined: &Defined, config: &Config) -> Problem {
    let names = defined.values().map(|(name, _)| name.as_str());
    let fix = match (closest(name, names), config.files().first()) {
        (Some(closest), _) => {
            format!("did you mean `{closest}`? If not, add an [executors.{name}] table")
        }
        (None, Some(file)) => format!("add an [executors.{name}] table to {}", file.display()),
        (None, None) => format!(
            "no config file was read; put an [executors.{name}] table in app.toml in the working \
             directory, or name the file in APP_CONFIG"
        ),
    };
    Problem::new(place, format!("executor `{name}` is not configured")).fix(fix)
}
