//! Which attributes are in force at an instruction.
//!
//! An attribute's marker and the code of its function were inlined together, so their debug
//! locations share the call that they were inlined at. That call identifies the frame.

use crate::diagnostic::Tracer;
use aptus_core::marker::Marker;
use aptus_core::symbols::MARK;
use aptus_llvm::{DebugLocation, Function, Module, Value};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::iter::successors;

/// A marker, and the call that carries it.
#[derive(Clone, Copy)]
pub(crate) struct Mark<'c> {
    pub(crate) marker: Marker,
    pub(crate) call: Value<'c>,
}

impl<'c> Mark<'c> {
    pub(crate) fn read(call: Value<'c>) -> Option<Self> {
        let words: Option<Vec<_>> = call.arguments().into_iter().map(Value::as_u64).collect();
        Some(Self {
            marker: Marker::from_words(words?.try_into().ok()?)?,
            call,
        })
    }
}

/// One activation of a source function: where its code now is, and the call it was inlined at.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FrameId<'c>(Function<'c>, Option<DebugLocation<'c>>);

impl<'c> FrameId<'c> {
    fn of(instruction: Value<'c>) -> Self {
        Self(
            instruction.block().function(),
            instruction
                .debug_location()
                .and_then(DebugLocation::inlined_at),
        )
    }
}

pub(crate) struct Scopes<'c> {
    pub(crate) tracer: Tracer<'c>,
    /// Every instruction of the module but the markers.
    pub(crate) instructions: Vec<Value<'c>>,
    /// In the order of the code.
    pub(crate) marks: Vec<Mark<'c>>,
    frames: HashMap<FrameId<'c>, Vec<Mark<'c>>>,
    nearest: RefCell<HashMap<FrameId<'c>, Option<FrameId<'c>>>>,
    /// The frames of functions that were not inlined, and whose callers ask for different arithmetic.
    contested: HashSet<FrameId<'c>>,
}

impl<'c> Scopes<'c> {
    pub(crate) fn new(module: &Module<'c>) -> Self {
        let functions = module.functions();
        let carriers: HashSet<_> = module.calls_to(MARK).into_iter().collect();
        let (calls, instructions): (Vec<_>, _) = (functions
            .iter()
            .flat_map(|function| function.instructions()))
        .partition(|instruction| {
            instruction.called_value().is_some() && carriers.contains(instruction)
        });
        let marks: Vec<_> = calls.into_iter().filter_map(Mark::read).collect();
        let mut frames = HashMap::<_, Vec<_>>::new();
        for &mark in &marks {
            frames.entry(FrameId::of(mark.call)).or_default().push(mark);
        }
        let tracer = Tracer::new(module);
        let shared: Vec<_> = functions
            .into_iter()
            .filter(|&function| tracer.references(function).len() > 1)
            .collect();
        for &function in &shared {
            frames.entry(FrameId(function, None)).or_default();
        }
        let mut scopes = Self {
            tracer,
            instructions,
            marks,
            frames,
            nearest: RefCell::default(),
            contested: HashSet::new(),
        };
        let is_contested = |&function: &Function<'c>| {
            let choices = |&reference: &Value<'c>| -> Vec<_> {
                let markers = scopes.enclosing(reference).map(|mark| mark.marker);
                markers
                    .filter(|marker| matches!(marker, Marker::Accuracy(..) | Marker::Relax(_)))
                    .collect()
            };
            let choices: Vec<_> = scopes
                .tracer
                .references(function)
                .iter()
                .map(choices)
                .collect();
            choices.iter().any(|choice| *choice != choices[0])
        };
        scopes.contested = shared
            .into_iter()
            .filter(is_contested)
            .map(|function| FrameId(function, None))
            .collect();
        scopes
    }

    fn caller(&self, FrameId(function, inlined_at): FrameId<'c>) -> Option<FrameId<'c>> {
        match inlined_at {
            Some(call) => Some(FrameId(function, call.inlined_at())),
            None => self
                .tracer
                .references(function)
                .first()
                .copied()
                .map(FrameId::of),
        }
    }

    /// `frame` or the first of its callers that has marks.
    fn nearest_marked(&self, frame: FrameId<'c>) -> Option<FrameId<'c>> {
        if let Some(&known) = self.nearest.borrow().get(&frame) {
            return known;
        }
        let nearest = match self.frames.contains_key(&frame) {
            true => Some(frame),
            false => self
                .caller(frame)
                .and_then(|caller| self.nearest_marked(caller)),
        };
        self.nearest.borrow_mut().insert(frame, nearest);
        nearest
    }

    /// The frames around `instruction` that have marks, innermost first.
    pub(crate) fn frames(&self, instruction: Value<'c>) -> impl Iterator<Item = FrameId<'c>> {
        let innermost = self.nearest_marked(FrameId::of(instruction));
        successors(innermost, |&frame| self.nearest_marked(self.caller(frame)?))
    }

    pub(crate) fn marks_of(&self, frame: FrameId<'c>) -> &[Mark<'c>] {
        &self.frames[&frame]
    }

    /// Whether the arithmetic that the callers of `frame` ask for is unknown.
    pub(crate) fn is_contested(&self, frame: FrameId<'c>) -> bool {
        self.contested.contains(&frame)
    }

    /// The marks in force at `instruction`, innermost first.
    pub(crate) fn enclosing(&self, instruction: Value<'c>) -> impl Iterator<Item = Mark<'c>> {
        self.frames(instruction)
            .flat_map(|frame| self.marks_of(frame).iter().copied())
    }

    /// The marks of the function that holds `mark`.
    pub(crate) fn siblings(&self, mark: Mark<'c>) -> &[Mark<'c>] {
        self.marks_of(FrameId::of(mark.call))
    }

    /// Whether `mark` is on the kernel function, which the entry point calls.
    pub(crate) fn is_on_kernel(&self, mark: Mark<'c>) -> bool {
        let callers = successors(Some(FrameId::of(mark.call)), |&frame| self.caller(frame));
        callers.take(3).count() == 2
    }
}

/// Once the markers have been read, they would only hinder the optimiser.
pub(crate) fn erase_markers(module: &Module) {
    for name in [MARK, aptus_core::symbols::DESCRIBE] {
        module.calls_to(name).into_iter().for_each(Value::erase);
    }
}
