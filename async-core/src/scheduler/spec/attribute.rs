//! Lays `[jobs.NAME]` over a function's attributes, and fills in their placeholders.

use async_calendar::Template;
use async_calendar::job::{Key, Options};

use super::setup::Spec;
use crate::config::{Config, JobSettings, Place, Problem, Problems};

/// The options of each of a function's attributes, as written.
pub(crate) type Attributes = &'static [&'static [(Key, &'static str)]];

/// An option that the table overrides is not read, so its placeholder needs no value.
pub(in crate::scheduler) struct Reader<'a> {
    pub(in crate::scheduler) attributes: Attributes,
    pub(in crate::scheduler) place: Place,
    pub(in crate::scheduler) config: &'a Config,
    pub(in crate::scheduler) problems: &'a mut Problems,
}

impl Reader<'_> {
    pub(in crate::scheduler) fn name(&mut self) -> Option<String> {
        let mut options = Options::default();
        self.read(&mut options, self.attributes, |key| key == Key::Name);
        options.name
    }

    pub(in crate::scheduler) fn spec(&mut self, table: &JobSettings) -> Spec {
        let mut options = table.options.clone();
        self.read(&mut options, self.attributes, |key| !key.is_of_schedule());
        // A disabled job has its zone for `run_now`, but needs no value for it.
        let mut zones = written(self.attributes).filter(|&(key, _)| key == Key::Zone);
        if let (None, Some((key, text))) = (options.zone, zones.next()) {
            _ = self.set(&mut options, key, text);
        }
        let schedules = if table.enabled == Some(false) {
            Vec::new()
        } else if Key::TRIGGERS.into_iter().any(|key| options.has(key)) {
            // The table's trigger replaces all those of the attributes.
            Vec::from_iter(self.schedule(self.attributes, &table.options, false))
        } else {
            let each = self.attributes.chunks(1);
            Vec::from_iter(each.filter_map(|one| self.schedule(one, &table.options, true)))
        };
        Spec {
            schedules,
            options,
            when: None,
        }
    }

    /// `None` if it is switched off, or cannot be read.
    fn schedule(&mut self, from: Attributes, table: &Options, own: bool) -> Option<Options> {
        let mut options = table.clone();
        let is_read = self.read(&mut options, from, |key| own && key.is_trigger());
        let has_trigger = Key::TRIGGERS.into_iter().any(|key| options.has(key));
        if !is_read || (has_trigger && options.triggers_on() == 0) {
            return None;
        }
        let is_rest = |key: Key| key.is_of_schedule() && !key.is_trigger();
        self.read(&mut options, from, is_rest).then_some(())?;
        if !has_trigger && options.initial_delay.is_none() {
            let problem = Problem::at(&self.place, "`initial_delay`, its only schedule, is empty");
            (self.problems).push(problem.fix("to switch the schedule off, write \"-\""));
        }
        Some(options)
    }

    /// Sets each `wanted` option that is not set yet. Gives whether all could be read.
    fn read(&mut self, into: &mut Options, from: Attributes, wanted: impl Fn(Key) -> bool) -> bool {
        let mut is_read = true;
        let had_retry = into.retry.is_some();
        for (key, text) in written(from).filter(|&(key, _)| wanted(key)) {
            // The keys of a `retry` come together.
            let is_set = if let Key::Retry(_) = key {
                had_retry
            } else {
                into.has(key)
            };
            if !is_set && let Err(message) = self.set(into, key, text) {
                is_read = false;
                let problem = message.map(|message| Problem::at(&self.place, message));
                problem.into_iter().for_each(|it| self.problems.push(it));
            }
        }
        is_read
    }

    /// Fails without a message if a key may be in a layer that could not be read.
    fn set(&self, options: &mut Options, key: Key, text: &str) -> Result<(), Option<String>> {
        let mut source = String::new();
        let filled = Template::parse(text).and_then(|template| {
            template.resolve(|key| {
                let (value, place) = self.config.text(key)?;
                source = format!(", set by {place}");
                Some(value)
            })
        });
        if filled.is_err() && !self.config.is_whole() {
            return Err(None);
        }
        (filled.and_then(|filled| options.set(key, &filled)))
            .map_err(|error| Some(format!("`{} = {text:?}`{source}: {error}", key.name())))
    }
}

fn written(attributes: Attributes) -> impl Iterator<Item = (Key, &'static str)> {
    attributes.iter().copied().flatten().copied()
}
