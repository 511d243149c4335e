//! Draws diagnostics with the source lines that they point at.

use super::Diagnostic;
use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use aptus_core::requirements::Location;
use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// Draws each distinct diagnostic, in the order of the source. `roots` are those of
/// [`Input::source_roots`](crate::compiler::Input::source_roots).
pub(crate) fn render(mut diagnostics: Vec<Diagnostic>, roots: &[(String, PathBuf)]) -> Vec<String> {
    diagnostics.sort();
    diagnostics.dedup();
    let mut sources = Sources {
        roots,
        files: HashMap::new(),
    };
    let draw = |diagnostic: &Diagnostic| {
        let level = if diagnostic.is_error {
            Level::ERROR
        } else {
            Level::WARNING
        };
        let title = level.primary_title(&diagnostic.title);
        let mut groups = vec![title.element(sources.excerpt(&diagnostic.at, &diagnostic.label))];
        for (note, at) in &diagnostic.notes {
            let excerpt = at.as_ref().map(|at| sources.excerpt(at, ""));
            groups.push(Level::NOTE.secondary_title(note).elements(excerpt));
        }
        let help = diagnostic.help.iter();
        groups.extend(help.map(|help| Group::with_title(Level::HELP.secondary_title(help))));
        Renderer::plain().render(&groups)
    };
    diagnostics.iter().map(draw).collect()
}

struct Sources<'a> {
    roots: &'a [(String, PathBuf)],
    files: HashMap<String, Vec<String>>,
}

impl Sources<'_> {
    /// The marked line, or only its position if the file cannot be read.
    fn excerpt(&mut self, at: &Location, label: &str) -> Element<'static> {
        let lines = self.files.entry(at.file.clone()).or_insert_with(|| {
            let within = |(prefix, folder): &(String, PathBuf)| {
                Some((
                    prefix.len(),
                    folder.join(Path::new(&at.file).strip_prefix(prefix).ok()?),
                ))
            };
            let path = self
                .roots
                .iter()
                .filter_map(within)
                .max_by_key(|found| found.0);
            let text = path
                .and_then(|(_, path)| fs::read_to_string(path).ok())
                .unwrap_or_default();
            text.trim_start_matches('\u{feff}')
                .lines()
                .map(str::to_owned)
                .collect()
        });
        let (number, column) = (at.line as usize, at.column as usize);
        let Some(line) = lines.get(number.wrapping_sub(1)) else {
            return Origin::path(at.file.clone())
                .line(number)
                .char_column(column)
                .into();
        };
        let label = (!label.is_empty()).then(|| label.to_owned());
        let mark = AnnotationKind::Primary
            .span(expression_at(line, column))
            .label(label);
        Snippet::source(line.clone())
            .line_start(number)
            .path(at.file.clone())
            .annotation(mark)
            .into()
    }
}

/// Debug information has only the start of an expression. This guesses its end: after a path, a
/// macro or an attribute, and the brackets that follow.
fn expression_at(line: &str, column: usize) -> Range<usize> {
    let is_start = |&(index, c): &(usize, char)| index + 1 >= column && !c.is_whitespace();
    let Some((start, first)) = line.char_indices().find(is_start) else {
        return 0..line.len();
    };
    let (mut depth, mut end) = (0, start + first.len_utf8());
    for (index, c) in line[start..].char_indices() {
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' if depth > 0 => depth -= 1,
            _ if depth > 0 || c.is_alphanumeric() || "_:#!*&".contains(c) => {}
            _ => break,
        }
        end = start + index + c.len_utf8();
    }
    start..end
}

#[cfg(test)]
mod tests {
    use super::expression_at;

    #[test]
    fn the_mark_covers_a_call_or_an_attribute() {
        for (line, column, marked) in [
            ("    #[device_has(fp16)] // why", 5, "#[device_has(fp16)]"),
            ("*y = libm::sinf(x[0]) + 1.0;", 6, "libm::sinf(x[0])"),
            ("let é = (x as f64).sin();", 21, "sin()"),
            ("    f(a,", 1, "f(a,"),
            ("short", 80, "short"),
        ] {
            assert_eq!(&line[expression_at(line, column)], marked);
        }
    }
}
