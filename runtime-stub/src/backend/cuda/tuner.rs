//! Picks a form and a block for each launch of a kernel, by a [race](super::race) among launches of a like size.
//!
//! Every trial is one of the program's own launches, between two events. Nothing runs twice, and nothing waits.

use super::driver::{Handle, output};
use super::forms::{Choice, Forms};
use super::grid::Plan;
use super::queue::Event;
use super::race::{Race, Turn};
use super::{CudaDevice, lock};
use crate::backend::Launch;
use crate::error::Result;
use crate::settings::CudaForm;
use std::collections::BTreeMap;
use std::sync::Mutex;

/// The launches that share a race: the bits of each extent, and whether they may take specialised forms.
type Class = ([u8; 3], bool);

struct Trial {
    choice: Choice,
    events: [Event; 2],
}

struct Contest {
    race: Race,
    running: Vec<Trial>,
}

pub(super) struct Tuner {
    setting: CudaForm,
    contests: Mutex<BTreeMap<Class, Contest>>,
}

impl Tuner {
    pub(super) fn new(setting: CudaForm) -> Self {
        Self {
            setting,
            contests: Mutex::default(),
        }
    }

    /// Calls `run` once, with a function and a plan for `launch`. The device's context must be current.
    #[inline]
    pub(super) fn launch(
        &self,
        device: &'static CudaDevice,
        stream: Handle,
        forms: &Forms,
        launch: &Launch,
        run: impl FnOnce(Handle, Plan) -> Result<()>,
    ) -> Result<()> {
        let (shape, may_specialise) = (&launch.shape, forms.allows_specialised(launch));
        let run = |choice| {
            // A launch at the edge of its class may be too large or too small for the choice.
            let likeliest = || forms.plan(forms.possible(shape, may_specialise)[0], shape);
            let (function, plan) = (forms.plan(choice, shape).or_else(likeliest))
                .expect("a plain form runs any launch");
            run(function, plan)
        };
        let mut contests = lock(&self.contests);
        let class = (
            shape.global.map(|extent| extent.ilog2() as u8),
            may_specialise,
        );
        let contest = contests.entry(class).or_insert_with(|| {
            let possible = forms.possible(shape, may_specialise);
            let choices = match self.setting {
                CudaForm::Fastest => forms.promising(shape, may_specialise),
                CudaForm::Likely => vec![possible[0]],
                CudaForm::Numbered(number) => vec![possible[number % possible.len()]],
            };
            // Later launches then allocate nothing.
            Contest {
                race: Race::new(&choices),
                running: Vec::with_capacity(choices.len()),
            }
        });
        if let Some(winner) = contest.race.winner() {
            drop(contests);
            return run(winner);
        }
        contest.take_turn(device, stream, run)
    }
}

impl Contest {
    #[cold]
    fn take_turn(
        &mut self,
        device: &'static CudaDevice,
        stream: Handle,
        run: impl FnOnce(Choice) -> Result<()>,
    ) -> Result<()> {
        // While another library records the stream as a graph, its events have no times.
        // SAFETY: the stream is alive, and the output is writable.
        if output(|status| unsafe { device.driver.is_capturing(stream, status) })? != 0 {
            return run(self.race.leader());
        }
        self.running.retain(|trial| {
            let [start, end] = &trial.events;
            end.poll_since(start)
                .map(|time| self.race.record(trial.choice, time))
                .is_pending()
        });
        let choice = match self.race.next() {
            Turn::Untimed(choice) => return run(choice),
            Turn::Trial(choice) => choice,
        };
        let timed = || -> Result<_> {
            let events = [
                Event::new(device, Event::TIMED)?,
                Event::new(device, Event::TIMED)?,
            ];
            events[0].record(stream)?;
            run(choice)?;
            events[1].record(stream)?;
            Ok(Trial { choice, events })
        };
        let trial = timed().inspect_err(|_| self.race.record(choice, None))?;
        self.running.push(trial);
        Ok(())
    }
}
