//! Helpers for the tests of passes, which take IR and compare IR.
//!
//! ```ignore
//! insta::assert_snapshot!(after("define void @aptus.kernel() { ... }", |module| pass(module)), @"...");
//! ```
//!
//! The input need not declare what it calls. The tests use the LLVM of the `rustc` on `PATH`, or the one that
//! `APTUS_LLVM` names, and must pass with each that aptus supports. `cargo insta test --accept` updates the snapshots.

use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result};
use crate::ir::PortableKernel;
use crate::ir::intrinsics::declare_facts;
use crate::pipeline::{Observer, Pipeline, Watch};
use crate::transform::routines::Routines;
use aptus_core::abi::{Param, ParamKind};
use aptus_core::marker::Marker;
use aptus_llvm::{Context, Llvm, Module};
use std::sync::LazyLock;

const X86_64: &str = r#"
    target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
    target triple = "x86_64-unknown-linux-gnu"
"#;

/// What one release of LLVM prints and another does not, and what stands for it in a snapshot.
const SPELLINGS: &[(&str, &str)] = &[
    (" samesign", ""),
    ("inbounds nuw", "inbounds"),
    ("getelementptr nuw", "getelementptr"),
    (" captures(none)", ""),
    (" nocapture", ""),
];

/// Gives `test` a verified module for x86-64, whose intrinsics have the attributes that the front end gives them.
pub(crate) fn with_module<T>(ir: &str, test: impl FnOnce(&mut Module) -> T) -> T {
    let context = Context::new(Llvm::for_tests());
    test(&mut parse(&context, ir))
}

fn parse<'c>(context: &'c Context, ir: &str) -> Module<'c> {
    let module =
        (context.parse_text(&format!("{X86_64}{ir}"))).unwrap_or_else(|error| panic!("{error}"));
    module
        .verify()
        .unwrap_or_else(|error| panic!("the input is invalid: {error}"));
    let is_ours = |function: &_| aptus_llvm::Function::name(*function).starts_with("aptus.");
    (module.functions().into_iter().filter(is_ours))
        .filter(|function| function.is_declaration())
        .for_each(declare_facts);
    module
}

/// The verified and [`printed`] module, once `pass` has run on `ir`.
pub(crate) fn after(ir: &str, pass: impl FnOnce(&mut Module)) -> String {
    with_module(ir, |module| {
        pass(module);
        printed(module)
    })
}

/// The definitions of a valid module, without declarations, comments, groups of attributes or metadata nodes.
pub(crate) fn printed(module: &Module) -> String {
    let mut text = module.to_string();
    module
        .verify()
        .unwrap_or_else(|error| panic!("{error}\nin:\n{text}"));
    let without_location = |line: &str| match line.split_once(" !dbg !") {
        Some((code, rest)) => {
            code.trim_end_matches(',').to_owned() + rest.trim_start_matches(char::is_numeric) + "\n"
        }
        None => format!("{line}\n"),
    };
    text = text.lines().map(without_location).collect();
    for (spelling, usual) in SPELLINGS {
        text = text.replace(spelling, usual);
    }
    let noise = [
        "!",
        ";",
        "attributes ",
        "declare ",
        "source_filename",
        "target ",
    ];
    let lines = text
        .lines()
        .filter(|line| !line.is_empty() && !noise.iter().any(|start| line.starts_with(start)));
    let without_groups = |line: &str| {
        let words = line
            .split("; preds")
            .next()
            .unwrap_or(line)
            .trim_end()
            .split(' ');
        let is_group = |word: &&str| {
            word.strip_prefix('#')
                .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        Vec::from_iter(words.filter(|word| !is_group(word))).join(" ") + "\n"
    };
    lines.map(without_groups).collect()
}

/// Adds debug information to `ir`, as if its entry point had inlined `kernel`, and that `helper` at line 11 of `demo.rs`.
/// An instruction gets a location from a comment such as `; kernel:12` or `; helper:21`.
pub(crate) fn with_lines(ir: &str) -> String {
    const NODES: &str = r#"
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!9}
        !0 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !1)
        !1 = !DIFile(filename: "demo.rs", directory: "")
        !2 = !DINamespace(name: "demo", scope: null)
        !3 = !DISubroutineType(types: !{null})
        !4 = distinct !DISubprogram(name: "entry", scope: !2, file: !1, type: !3, unit: !0, spFlags: DISPFlagDefinition)
        !5 = distinct !DISubprogram(name: "kernel", scope: !2, file: !1, type: !3, unit: !0, spFlags: DISPFlagDefinition)
        !6 = distinct !DISubprogram(name: "helper", scope: !2, file: !1, type: !3, unit: !0, spFlags: DISPFlagDefinition)
        !7 = distinct !DILocation(line: 1, scope: !4)
        !8 = distinct !DILocation(line: 11, scope: !5, inlinedAt: !7)
        !9 = !{i32 2, !"Debug Info Version", i32 3}
    "#;
    let locate = |line: &str| {
        for (comment, scope, call) in [("; kernel:", 5, 7), ("; helper:", 6, 8)] {
            if let Some((code, number)) = line.split_once(comment) {
                return format!(
                    "{code}, !dbg !DILocation(line: {number}, scope: !{scope}, inlinedAt: !{call})\n"
                );
            }
        }
        match line.contains("@aptus.kernel(") {
            true => line.replace(") {", ") !dbg !4 {") + "\n",
            false => format!("{line}\n"),
        }
    };
    String::from_iter(ir.lines().map(locate)) + NODES
}

/// The call that an attribute leaves in its function.
pub(crate) fn mark(marker: Marker) -> String {
    let words = marker.to_words().map(|word| format!("i64 {word}"));
    format!("call void @aptus.mark({})", words.join(", "))
}

/// The diagnostics as a user would see them if the source were missing.
pub(crate) fn drawn(diagnostics: Vec<Diagnostic>) -> String {
    Error::Diagnostics(diagnostics).to_string()
}

/// A pipeline that verifies the module after each pass.
pub(crate) fn pipeline() -> Pipeline<'static> {
    static OBSERVER: LazyLock<Observer> = LazyLock::new(|| {
        Observer::new(Watch {
            verify: true,
            ..Watch::default()
        })
    });
    OBSERVER.pipeline("test", "test")
}

/// A kernel of rank 1 with no required sizes, whose parameters have these kinds and elements of 4 bytes.
pub(crate) fn kernel(kinds: &[ParamKind]) -> PortableKernel {
    let param = |&kind| Param {
        kind,
        size: 4,
        align: 4,
    };
    PortableKernel {
        bitcode: Vec::new(),
        rank: 1,
        params: kinds.iter().map(param).collect(),
        work_group_size: None,
        max_work_group_size: None,
        sub_group_size: None,
        uses_work_group: false,
    }
}

/// Stands in for the math library. Each text defines one routine.
pub(crate) struct TextRoutines(pub(crate) &'static [&'static str]);

impl Routines for TextRoutines {
    fn load<'c>(&self, context: &'c Context, name: &str) -> Result<Module<'c>> {
        let mut modules = self.0.iter().map(|text| parse(context, text));
        let defines = |module: &Module| {
            (module.function(name)).is_some_and(|function| !function.is_declaration())
        };
        modules
            .find(defines)
            .ok_or_else(|| Error::Failed(format!("the test gives no routine `{name}`")))
    }
}
