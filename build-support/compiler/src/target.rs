//! The table of targets: the built-in entries, and those from a user's TOML file.

use aptus_core::accuracy::{Accuracy, MathFunction};
use aptus_core::aspect::{Aspect, Aspects};
use aptus_core::condition::Architecture;
use aptus_core::fitness::{Capabilities, Missing};
use aptus_core::opencl::IntelGpu;
use aptus_core::record::Machine;
use aptus_core::requirements::{Location, Needed, Requirements};
use aptus_core::spelling::UnknownName;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::str::FromStr;

/// The NVIDIA compute capabilities in the built-in table.
const COMPUTE_CAPABILITIES: &[u16] = &[
    50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121,
];

/// Later GPUs run PTX too. Conditions are answered for all up to this one.
const LAST_COMPUTE_CAPABILITY: u16 = 250;

/// Each math function and level that a kernel reaches, with the first line that does.
pub(crate) type MathUse = BTreeMap<(MathFunction, Accuracy), Location>;

/// A kind of device that kernels can be compiled for.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Target {
    /// The name that target lists use.
    pub name: String,
    /// The kind of code that it gets.
    pub machine: Machine,
    /// The aspects that all of its devices have, and the widest limits of any of them.
    pub capabilities: Capabilities,
    /// Whether some of its devices may have further aspects.
    pub may_support_other_aspects: bool,
    /// The levels on offer for each listed function. A function that is not listed has every level.
    pub accuracy: BTreeMap<MathFunction, Vec<Accuracy>>,
}

impl Target {
    fn built_in(name: String, machine: Machine) -> Self {
        Self {
            name,
            machine,
            capabilities: machine.capabilities(),
            may_support_other_aspects: false,
            accuracy: BTreeMap::new(),
        }
    }

    /// The aspects that some device of the target may have.
    pub fn possible_aspects(&self) -> Aspects {
        if self.may_support_other_aspects {
            Aspects::ALL
        } else {
            self.capabilities.aspects
        }
    }

    /// The architectures of its devices, in a program for the Cargo target `triple`.
    pub(crate) fn architectures(&self, triple: &str) -> Vec<Architecture> {
        let host = triple.split('-').next().and_then(|name| name.parse().ok());
        let gpus = (1..=LAST_COMPUTE_CAPABILITY).map(Architecture::Sm);
        (host.into_iter().chain(gpus))
            .chain(Architecture::of_opencl())
            .filter(|&architecture| self.machine.runs_on(architecture))
            .collect()
    }

    /// What a kernel needs and no device of the target has. The kernel is invalid here unless that is nothing.
    pub(crate) fn unmet(
        &self,
        requirements: &Requirements,
        math: &MathUse,
    ) -> Vec<Needed<Missing>> {
        let widest = Capabilities {
            aspects: self.possible_aspects(),
            ..self.capabilities.clone()
        };
        let unsupported = math
            .iter()
            .filter(|&(&(function, level), _)| !self.supports(function, level));
        let mut unmet = widest.unmet(requirements);
        unmet.extend(unsupported.map(|(&(function, level), at)| Needed {
            value: Missing::Accuracy { function, level },
            at: at.clone(),
        }));
        unmet
    }

    fn supports(&self, function: MathFunction, level: Accuracy) -> bool {
        (self.accuracy.get(&function)).is_none_or(|levels| levels.contains(&level))
    }
}

/// The aspects that a device of some target may have.
pub fn any_device_has(targets: &[Target]) -> Aspects {
    (targets.iter().map(Target::possible_aspects)).fold(Aspects::NONE, Aspects::union)
}

/// The aspects that the devices of every target have.
pub fn all_devices_have(targets: &[Target]) -> Aspects {
    (targets.iter().map(|target| target.capabilities.aspects))
        .fold(Aspects::ALL, Aspects::intersection)
}

/// The targets that a build can name.
#[derive(Clone, Debug)]
pub struct TargetTable(Vec<Target>);

impl Default for TargetTable {
    /// The built-in targets.
    fn default() -> Self {
        let gpus = COMPUTE_CAPABILITIES.iter().flat_map(|&number| {
            [
                Target::built_in(format!("compute_{number}"), Machine::Ptx(number)),
                Target::built_in(format!("sm_{number}"), Machine::Cubin(number)),
            ]
        });
        let cpu = Target::built_in("cpu".to_owned(), Machine::Cpu);
        let spirv = Target {
            may_support_other_aspects: true,
            ..Target::built_in("spirv".to_owned(), Machine::Spirv)
        };
        let intel = (IntelGpu::ALL.iter())
            .map(|&model| Target::built_in(model.to_string(), Machine::IntelGpu(model)));
        let all = [cpu].into_iter().chain(gpus).chain([spirv]).chain(intel);
        Self(all.collect())
    }
}

impl TargetTable {
    /// Every target.
    pub fn targets(&self) -> &[Target] {
        &self.0
    }

    /// The target called `name`. Letter case and surrounding spaces do not matter.
    pub fn find(&self, name: &str) -> Result<&Target, UnknownName> {
        let names = self.0.iter().map(|target| target.name.as_str());
        (self.0.iter())
            .find(|target| target.name.eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| UnknownName::new("target", name, names))
    }

    /// Adds the targets of a TOML file, and updates those that the table already has.
    pub fn extend(&mut self, toml: &str) -> Result<(), TargetFileError> {
        let file: File =
            toml::from_str(toml).map_err(|error| TargetFileError(error.to_string()))?;
        let mut entries: Vec<_> = file.targets.into_iter().collect();
        // In the file's order, so that an entry can be the base of a later one.
        entries.sort_by_key(|(name, _)| name.span().start);
        for (name, entry) in entries {
            let name = name.into_inner().trim().to_ascii_lowercase();
            let target = self
                .resolve(&name, entry)
                .map_err(|problem| TargetFileError(format!("in target `{name}`: {problem}")))?;
            match self.0.iter_mut().find(|known| known.name == name) {
                Some(known) => *known = target,
                None => self.0.push(target),
            }
        }
        Ok(())
    }

    fn resolve(&self, name: &str, entry: Entry) -> Result<Target, String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        if name.is_empty() || !name.chars().all(is_plain) {
            return Err("a name holds only ASCII letters, digits, `_` and `-`".to_owned());
        }
        let base = match &entry.base {
            Some(base) => self.find(base).map_err(|error| error.to_string())?,
            None => (self.find(name))
                .map_err(|_| "a new target needs a `base`, such as \"cpu\" or \"sm_90\"")?,
        };
        let (mut target, offered) = (base.clone(), base.machine.capabilities());
        target.name = name.to_owned();
        let capabilities = &mut target.capabilities;
        if let Some(aspects) = entry.aspects {
            // The kind of device comes with the base, so a list need not repeat it.
            let kinds = Aspects::of(&[Aspect::Cpu, Aspect::Gpu]).intersection(offered.aspects);
            capabilities.aspects = kinds.union(aspects.iter().map(|named| named.0).collect());
        }
        if let Some(sizes) = entry.sub_group_sizes {
            if let Some(size) = (sizes.iter()).find(|size| !offered.sub_group_sizes.contains(size))
            {
                return Err(format!(
                    "`{}` has no code for sub-group size {size}, only for {:?}",
                    base.name, offered.sub_group_sizes
                ));
            }
            capabilities.sub_group_sizes = sizes;
        }
        for (key, limit, value, most) in [
            (
                "max_work_group_size",
                &mut capabilities.max_work_group_size,
                entry.max_work_group_size,
                offered.max_work_group_size,
            ),
            (
                "local_memory",
                &mut capabilities.local_memory,
                entry.local_memory,
                offered.local_memory,
            ),
        ] {
            *limit = value.unwrap_or(*limit);
            if *limit > most {
                return Err(format!("`{key}` is at most {most} on `{}`", base.name));
            }
        }
        target.may_support_other_aspects =
            (entry.may_support_other_aspects).unwrap_or(base.may_support_other_aspects);
        for (function, levels) in entry.accuracy {
            let levels = levels.iter().map(|named| named.0).collect();
            target.accuracy.insert(function.0, levels);
        }
        Ok(target)
    }
}

/// What is wrong with a file of targets.
#[derive(Clone, Debug)]
pub struct TargetFileError(String);

impl std::fmt::Display for TargetFileError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.trim_end())
    }
}

impl std::error::Error for TargetFileError {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    targets: BTreeMap<toml::Spanned<String>, Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    base: Option<String>,
    aspects: Option<Vec<Named<Aspect>>>,
    may_support_other_aspects: Option<bool>,
    sub_group_sizes: Option<Vec<u32>>,
    max_work_group_size: Option<u64>,
    local_memory: Option<u64>,
    #[serde(default)]
    accuracy: BTreeMap<Named<MathFunction>, Vec<Named<Accuracy>>>,
}

/// A name read as people type it, whose error suggests the nearest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Named<T>(T);

impl<'de, T: FromStr<Err = UnknownName>> Deserialize<'de> for Named<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extended(toml: &str) -> Result<TargetTable, String> {
        let mut table = TargetTable::default();
        table.extend(toml).map_err(|error| error.to_string())?;
        Ok(table)
    }

    #[test]
    fn an_unknown_name_gets_the_nearest() {
        let error = TargetTable::default().find("sm90").unwrap_err();
        assert_eq!(error.nearest(), Some("sm_90"));
    }

    #[test]
    fn old_gpus_lack_aspects() {
        let table = TargetTable::default();
        let aspects = |name| table.find(name).unwrap().capabilities.aspects;
        assert!(!aspects("sm_52").contains(Aspect::Fp16));
        assert!(aspects("sm_53").contains(Aspect::Fp16));
        assert!(!aspects("compute_53").contains(Aspect::Atomic64));
        assert!(aspects(" SM_60 ").contains(Aspect::Atomic64));
    }

    #[test]
    fn a_file_adds_and_updates_targets() {
        let table = extended(
            "\u{feff}[targets.Small]\r\nbase = 'CPU'\r\naspects = [' FP16']\r\n\
             accuracy.sin = ['low']\r\n\
             [targets.a_smaller]\r\nbase = 'small'\r\nmax_work_group_size = 64\r\n\
             [targets.sm_90]\r\nlocal_memory = 1024\r\n",
        )
        .unwrap();
        let smaller = table.find("a_smaller").unwrap();
        assert_eq!(smaller.capabilities.aspects.to_string(), "cpu, fp16");
        assert_eq!(smaller.capabilities.max_work_group_size, 64);
        assert!(!smaller.supports(MathFunction::Sin, Accuracy::High));
        assert!(smaller.supports(MathFunction::Cos, Accuracy::High));
        assert_eq!(table.find("sm_90").unwrap().capabilities.local_memory, 1024);
    }

    #[test]
    fn a_bad_file_names_the_cause() {
        for (toml, cause) in [
            ("[targets.new]", "needs a `base`"),
            ("[targets.new]\nbase = 'cpv'", "did you mean `cpu`?"),
            ("[targets.cpu]\naspects = ['fp46']", "line 2"),
            ("[targets.cpu]\naspect = []", "unknown field `aspect`"),
            ("[targets.cpu]\naccuracy.sine = []", "did you mean `sin`?"),
            ("[targets.sm_90]\nsub_group_sizes = [16]", "size 16"),
            ("[targets.sm_90]\nmax_work_group_size = 2048", "most 1024"),
            ("[targets.'a b']\nbase = 'cpu'", "only ASCII letters"),
            ("[targets.cpu]\n[targets.cpu]", "duplicate key"),
        ] {
            let error = extended(toml).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn traits_span_the_targets() {
        let table = extended("[targets.sm_90]\nmay_support_other_aspects = true").unwrap();
        let [cpu, old, open] = ["cpu", "sm_50", "sm_90"].map(|name| table.find(name).unwrap());
        let closed = [cpu.clone(), old.clone()];
        assert!(any_device_has(&closed).contains_all(Aspects::of(&[Aspect::Gpu, Aspect::Fp16])));
        assert!(!any_device_has(&closed).contains(Aspect::Custom));
        assert!(all_devices_have(&closed).contains(Aspect::Fp64));
        assert!(!all_devices_have(&closed).contains(Aspect::Fp16));
        assert_eq!(any_device_has(std::slice::from_ref(open)), Aspects::ALL);
    }
}
