//! A Cargo command line, read as Cargo reads it.

/// The options of the building commands that take a value, with their short forms.
const VALUED: &[(&str, char)] = &[
    ("--features", 'F'),
    ("--jobs", 'j'),
    ("--manifest-path", 'm'),
    ("--package", 'p'),
    ("-C", 'C'),
    ("-Z", 'Z'),
];

/// Those with no short form.
const VALUED_LONG: &str = "--artifact-dir --bench --bin --branch --color --config --crate-type --example --exclude \
    --git --index --message-format --path --profile --registry --rev --root --tag --target --target-dir --test --version";

/// The subcommands that build, which no alias can replace.
const BUILDING: &str = "bench build check doc fix install package publish run rustc rustdoc test";

/// Cargo refuses a cycle of aliases, so this only bounds a misreading.
const MOST_ALIASES: usize = 16;

#[derive(Default)]
pub(super) struct CommandLine {
    subcommand: String,
    /// Each under its long name, and with an empty value if it takes none.
    options: Vec<(String, String)>,
    pub(super) operands: Vec<String>,
}

impl CommandLine {
    /// `alias` is given the line as far as its subcommand, and gives the words that the subcommand stands for.
    pub(super) fn parse(words: &[String], alias: impl Fn(&Self, &str) -> Option<String>) -> Self {
        let mut line = Self::default();
        let mut pending: Vec<_> = words.iter().rev().cloned().collect();
        let mut aliases = 0..MOST_ALIASES;
        while let Some(word) = pending.pop().filter(|word| word != "--") {
            if word.starts_with('-') {
                line.add_option(&word, &mut pending);
            } else if line.subcommand == "run" {
                // This word and all after it are the program's.
                break;
            } else if !line.subcommand.is_empty() {
                line.operands.push(word);
            } else if !is_building(&word)
                && let Some(expansion) = aliases.next().and_then(|_| alias(&line, &word))
            {
                pending.extend(expansion.split_whitespace().rev().map(str::to_owned));
            } else {
                line.subcommand = word;
            }
        }
        line
    }

    fn add_option(&mut self, word: &str, pending: &mut Vec<String>) {
        let (name, attached) = if word.starts_with("--") {
            word.split_once('=')
                .map_or((word, None), |(name, value)| (name, Some(value)))
        } else {
            // As in `-rpapp`: switches of no interest here, and then perhaps an option and its value.
            let valued = word.char_indices().find_map(|(at, letter)| {
                let (name, _) = VALUED.iter().find(|option| option.1 == letter)?;
                Some((*name, &word[at + 1..]))
            });
            let Some((name, rest)) = valued else { return };
            (
                name,
                (!rest.is_empty()).then(|| rest.strip_prefix('=').unwrap_or(rest)),
            )
        };
        let takes_value = VALUED
            .iter()
            .map(|option| option.0)
            .chain(VALUED_LONG.split(' '))
            .any(|valued| valued == name);
        let value = attached
            .map(str::to_owned)
            .or_else(|| pending.pop_if(|_| takes_value));
        self.options
            .push((name.to_owned(), value.unwrap_or_default()));
    }

    pub(super) fn builds(&self) -> bool {
        is_building(&self.subcommand)
    }

    pub(super) fn runs(&self, subcommands: &[&str]) -> bool {
        subcommands.contains(&self.subcommand.as_str())
    }

    pub(super) fn values(&self, wanted: &str) -> Vec<&str> {
        let named = self.options.iter().filter(|(name, _)| name == wanted);
        named.map(|(_, value)| value.as_str()).collect()
    }
}

fn is_building(subcommand: &str) -> bool {
    BUILDING.split(' ').any(|building| building == subcommand)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> CommandLine {
        CommandLine::parse(
            &Vec::from_iter(line.split(' ').map(str::to_owned)),
            |_, name| match name {
                "go" => Some("r -F fast".to_owned()),
                "r" => Some("run".to_owned()),
                _ => None,
            },
        )
    }

    #[test]
    fn options_are_read_in_every_spelling() {
        let line =
            parse("--color never test -p a -pb --package=c name --package d -p=e -rqp f -rFp");
        assert_eq!(line.values("--package"), ["a", "b", "c", "d", "e", "f"]);
        assert_eq!(line.values("--features"), ["p"]);
        assert!(line.runs(&["test"]));
    }

    #[test]
    fn aliases_expand_and_a_programs_arguments_are_not_cargos() {
        let line = parse("go --bin app -p a input.txt -p 80");
        assert!(line.runs(&["run"]));
        assert_eq!(
            [line.values("--features"), line.values("--package")],
            [["fast"], ["a"]]
        );
        assert!(parse("test -- --profile x").values("--profile").is_empty());
    }
}
