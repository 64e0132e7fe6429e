//! The names of one process.

use crate::{Namer, lock};
use memops_observed::{CallId, Class, Observation};
use memops_profile::{Access, Counts, Frame, Incident, Mode, Process, StackId, Subject, UnknownReason};

pub(crate) struct ProcessNames<'a> {
    namer: &'a Namer,
    pub observation: &'a Observation,
    stacks: Vec<StackId>,
}

impl<'a> ProcessNames<'a> {
    pub fn new(namer: &'a Namer, observation: &'a Observation) -> Self {
        let mut tables = lock(&namer.tables);
        let mut stacks: Vec<StackId> = Vec::new();
        for call in &observation.calls {
            let module = call.address.module.map(|id| observation.modules[id.index()].path.display().to_string());
            let frame = tables.frame(Frame { module, address: call.address.address, ..Frame::default() });
            stacks.push(tables.stack(frame, call.caller.map(|id| stacks[id.index()])));
        }
        Self { namer, observation, stacks }
    }

    pub fn stack(&self, call: Option<CallId>) -> Option<StackId> {
        call.map(|id| self.stacks[id.index()])
    }

    pub fn into_process(self) -> Process {
        let mut process = Process {
            identity: self.observation.identity.clone(),
            heap: self.heap(),
            leaks: self.leaks(),
            incidents: (self.observation.incidents.iter())
                .map(|incident| Incident {
                    text: incident.text.clone(),
                    stack: self.stack(incident.stack),
                    count: incident.count,
                })
                .collect(),
            ..Process::default()
        };
        if self.namer.mode != Mode::Light {
            let mut counts = Counts::default();
            for tally in &self.observation.tallies {
                match self.observation.classes[tally.class.index()] {
                    Class::Stack => process.stack_accesses += tally.counts.reads + tally.counts.writes,
                    _ => counts += tally.counts,
                }
            }
            process.accesses.push(Access { subject: Subject::Unknown(UnknownReason::NoDebugInfo), code: None, counts });
        }
        process
    }
}
