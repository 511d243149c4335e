//! Errors and warnings about kernels, drawn as rustc draws its own.

mod render;
mod trace;

pub(super) use render::render;
pub use render::{Message, Span};
pub(super) use trace::{Frame, Tracer, is_standard, rust_path, symbols_in};

use aptus_core::requirements::Location;

/// A longer chain of calls loses its middle.
const CHAIN_LIMIT: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Diagnostic {
    at: Location,
    is_error: bool,
    title: String,
    label: String,
    notes: Vec<(String, Option<Location>)>,
    help: Option<String>,
}

impl Diagnostic {
    pub(super) fn error(title: String, at: Location) -> Self {
        Self {
            at,
            is_error: true,
            title,
            label: String::new(),
            notes: Vec::new(),
            help: None,
        }
    }

    pub(super) fn warning(title: String, at: Location) -> Self {
        Self {
            is_error: false,
            ..Self::error(title, at)
        }
    }

    pub(super) fn is_error(&self) -> bool {
        self.is_error
    }

    /// Sets the text beside the marked source.
    pub(super) fn label(self, label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            ..self
        }
    }

    pub(super) fn note(mut self, note: impl Into<String>, at: impl Into<Option<Location>>) -> Self {
        self.notes.push((note.into(), at.into()));
        self
    }

    pub(super) fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Adds a note for each call of a chain, which runs outermost first, and one for its end, where
    /// the last function `does` something. The line of the diagnostic itself is not drawn again.
    pub(super) fn chain(mut self, frames: &[Frame], does: &str) -> Self {
        let shown =
            (frames.iter().rposition(|frame| !frame.is_library())).map_or(0, |last| last + 1);
        let hidden = CHAIN_LIMIT / 2..shown.saturating_sub(CHAIN_LIMIT / 2);
        for (index, frame) in frames[..shown].iter().enumerate() {
            if hidden.contains(&index) {
                if index == hidden.start {
                    self = self.note(format!("{} more calls follow", hidden.len()), None);
                }
            } else if !frame.is_library() && frame.location() != self.at {
                let function = frame.function();
                let note = match frames.get(index + 1).map(Frame::function) {
                    Some(callee) if index + 1 < shown => format!("`{function}` calls `{callee}`"),
                    Some(callee) => format!("`{function}` calls `{callee}`, which {does}"),
                    None => format!("`{function}` {does}"),
                };
                self = self.note(note, frame.location());
            }
        }
        self
    }
}
