//! Reads the marker calls that `#[kernel]` puts in an entry point: the kernel's path, rank and parameters.

use super::scopes::Mark;
use crate::diagnostic::{Diagnostic, Tracer};
use crate::error::Error;
use crate::front::flatten::constant_text;
use crate::ir::Params;
use crate::ir::kernel_function;
use aptus_core::abi::{Param, ParamKind, place_local_memory};
use aptus_core::marker::Marker;
use aptus_core::requirements::{Location, Needed};
use aptus_core::symbols::{DESCRIBE, MARK};
use aptus_llvm::{Function, Module};

/// The calls that a macro put in the function that it made for a kernel or a type.
pub(crate) struct Description<'c> {
    pub(crate) path: String,
    pub(crate) location: Location,
    pub(crate) marks: Vec<Mark<'c>>,
}

impl<'c> Description<'c> {
    pub(crate) fn read(
        module: &Module<'c>,
        function: Function<'c>,
        tracer: &Tracer<'c>,
    ) -> Result<Self, Error> {
        let calls_to = |name| {
            let callee = module.function(name);
            let calls = function.entry_block().instructions().into_iter();
            calls.filter(move |call| callee.is_some() && call.callee() == callee)
        };
        let read = || {
            let call = calls_to(DESCRIBE).next()?;
            Some(Self {
                path: constant_text(call.operand(0), call.operand(1).as_u64()?)?,
                location: tracer.user_location(call),
                marks: calls_to(MARK).filter_map(Mark::read).collect(),
            })
        };
        let problem = || {
            format!(
                "`{}` was not made by this version of aptus",
                function.name()
            )
        };
        read().ok_or_else(|| Error::Failed(problem()))
    }
}

/// The signature of a kernel instance.
pub(crate) struct KernelSignature {
    pub(crate) path: String,
    pub(crate) location: Location,
    pub(crate) rank: u8,
    pub(crate) params: Vec<Param>,
    pub(crate) local_memory: Option<Needed<u64>>,
}

impl KernelSignature {
    pub(crate) fn params(&self) -> Params<'_> {
        let (rank, list) = (self.rank, &self.params);
        Params { rank, list }
    }

    pub(crate) fn read(module: &Module) -> Result<Self, Error> {
        let (entry, tracer) = (kernel_function(module), Tracer::new(module));
        let Description {
            path,
            location,
            marks,
        } = Description::read(module, entry, &tracer)?;
        let (mut rank, mut params, mut first_local) = (1, Vec::new(), None);
        for mark in marks {
            match mark.marker {
                Marker::Rank(value) => rank = value,
                Marker::Param(param) => {
                    if param.kind == ParamKind::Local && first_local.is_none() {
                        first_local = Some(tracer.user_location(mark.call));
                    }
                    params.push(param);
                }
                _ => {}
            }
        }
        if entry.params().len() != 2 * params.len() {
            return Err(Error::Failed(format!(
                "the entry point of `{path}` does not describe its parameters"
            )));
        }
        let local_memory = first_local.map(|at| Needed {
            value: place_local_memory(&params, |_| 0, |_, _| {}),
            at,
        });
        Ok(Self {
            path,
            location,
            rank,
            params,
            local_memory,
        })
    }

    /// The error that stops a kernel which has `problem`.
    pub(crate) fn refusal(&self, problem: &str, help: &str) -> Error {
        let title = format!("kernel `{}` {problem}", self.path);
        let error = Diagnostic::error(title, self.location.clone());
        Error::Diagnostics(vec![error.help(help)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{kernel, mark, with_lines, with_module};

    impl KernelSignature {
        /// That of `demo::kernel`, which has rank 1 and parameters of these kinds.
        pub(crate) fn for_tests(kinds: &[ParamKind]) -> Self {
            Self {
                path: "demo::kernel".to_owned(),
                location: Location::default(),
                rank: 1,
                params: kernel(kinds).params,
                local_memory: None,
            }
        }
    }

    #[test]
    fn the_markers_give_the_path_the_rank_and_the_parameters() {
        let param = Param {
            kind: ParamKind::Local,
            size: 256,
            align: 4,
        };
        let (rank, local) = (mark(Marker::Rank(2)), mark(Marker::Param(param)));
        let ir = with_lines(&format!(
            r#"@path = constant [7 x i8] c"demo::k"
            define void @aptus.kernel(ptr %p, i64 %len) {{
              call void @aptus.describe(ptr @path, i64 7) ; kernel:10
              {rank}
              {local} ; kernel:11
              ret void
            }}"#
        ));
        let read = with_module(&ir, |ir| KernelSignature::read(ir).unwrap());
        assert_eq!(
            (&*read.path, read.location.line, read.rank),
            ("demo::k", 10, 2)
        );
        assert_eq!(read.params, [param]);
        assert_eq!(
            read.local_memory.map(|it| (it.value, it.at.line)),
            Some((256, 11))
        );
    }
}
