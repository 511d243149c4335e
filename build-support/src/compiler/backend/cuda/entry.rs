//! Builds entries: the functions that CUDA launches. See [`aptus_core::cuda`] for how it calls them.

use super::panic::Panics;
use super::place::{Place, linear};
use super::step::shuffle;
use super::{Kernel, SHARED};
use crate::compiler::backend::{BackendError, PortableKernel};
use crate::llvm::{Attribute, Block, Builder, Function, Global, Linkage, Module, Opcode, Slot, Value};
use aptus_core::abi::{LOCAL_ALIGN, Param, ParamKind, place_local_memory};
use aptus_core::cuda::{Axis, FREE_BLOCK, Header, MAX_BLOCK, GROUP_SCRATCH, MAX_GRID, MAX_PACK, Passing, WARP, passing};
use std::cell::{LazyCell, OnceCell};
use std::mem::offset_of;

const PTX_KERNEL: u32 = 71;

/// The alignment that a parameter can count on.
const PARAM_ALIGN: u64 = 16;

#[derive(Clone, Copy)]
pub(super) enum Form {
    Plain,
    /// The launch is one grid, and unless `axis` is 0 its extents are at most [`MAX_COARSE_EXTENT`](aptus_core::cuda::MAX_COARSE_EXTENT).
    Coarse {
        axis: usize,
    },
}

/// An entry whose prologue is built.
pub(super) struct Entry<'m, 'c> {
    pub(super) builder: Builder<'m, 'c>,
    pub(super) kernel: &'m Kernel<'m, 'c>,
    pub(super) panics: Panics<'c>,
    function: Function<'c>,
    /// The pointer and the length for each of the kernel's parameters.
    params: Vec<Value<'c>>,
    /// The threads of a work-group along each axis, if every launch has the same.
    threads: Option<[u64; 3]>,
    /// An entry that has both forms counts as plain.
    form: Form,
    /// Which of its block's work-groups the thread is in.
    index_in_pack: Value<'c>,
    scratch: OnceCell<Global<'c>>,
}

/// Refuses parameters that no launch could pass.
pub(super) fn check_params(params: &[Param], capability: u16) -> Result<(), BackendError> {
    let limit = if capability < 70 { 4096 } else { 32764 };
    let bytes = params
        .iter()
        .fold(size_of::<Header>() as u64, |end, param| {
            match passing(param) {
                Passing::Nothing => end,
                Passing::Bytes => end.next_multiple_of(param.align.min(PARAM_ALIGN)) + param.size,
                Passing::AddressAndLen => end.next_multiple_of(8) + 16,
            }
        });
    if bytes > limit {
        return Err(BackendError::Unsupported(format!(
            "has {bytes} bytes of arguments, where CUDA takes {limit}; pass large values in a buffer"
        )));
    }
    Ok(())
}

impl<'m, 'c> Entry<'m, 'c> {
    pub(super) fn new(
        module: &'m Module<'c>,
        kernel: &'m Kernel<'m, 'c>,
        name: &str,
        threads: Option<[u64; 3]>, form: Form) -> Self {
        let function = declare(module, name, kernel.portable);
        let mut entry = Self {
            builder: Builder::at_end(module, function.append_block()),
            function,
            kernel,
            panics: Panics::default(),
            params: Vec::new(),
            threads,
            form,
            index_in_pack: module.context().int(64).zero(),
            scratch: OnceCell::new(),
        };
        entry.bound_block();
        if entry.is_pack() {
            entry.index_in_pack = entry.warp_index();
        }
        entry.params = entry.receive_params();
        entry
    }

    /// Tells `ptxas` how many registers a thread may take.
    fn bound_block(&self) {
        let most = match self.threads {
            _ if self.is_pack() => u64::from(MAX_PACK * WARP),
            Some(threads) => threads.iter().product(),
            None if self.kernel.portable.uses_work_group => MAX_BLOCK.into(),
            None => u64::from(FREE_BLOCK),
        };
        self.annotate(("maxntidx", "nvvm.maxntid"), most);
        // Otherwise it saves registers by issuing the loads of an unrolled loop one at a time.
        if self.kernel.flow.has_loops() && !self.kernel.portable.uses_work_group {
            self.annotate(("minctasm", "nvvm.minctasm"), 1);
        }
    }

    /// `names` are those for LLVM 20, and for later ones.
    fn annotate(&self, names: (&str, &str), value: u64) {
        let (module, context) = (self.builder.module(), self.builder.context());
        if context.llvm().version() <= 20 {
            let [function, value] = [self.function.value(), context.int(32).constant(value)].map(Value::as_metadata);
            let node = context.metadata_node(&[function, context.metadata_text(names.0), value]);
            module.add_named_metadata("nvvm.annotations", node);
        } else {
            self.function.add_attribute(Slot::Function, Attribute::Text(names.1, &value.to_string()));
        }
    }

    /// Whether a block holds several work-groups, each of which is one warp.
    pub(super) fn is_pack(&self) -> bool {
        matches!(self.form, Form::Coarse { .. }) && self.threads.is_some_and(|threads| threads.iter().product::<u64>() == u64::from(WARP))
    }

    /// The shuffle shows `ptxas` that the whole warp agrees.
    fn warp_index(&self) -> Value<'c> {
        let (builder, context) = (&self.builder, self.builder.context());
        let own = builder.resize(self.register("tid", 1, MAX_PACK.into()), context.int(32));
        let agreed = builder.resize(shuffle(builder, own, own.ty().zero()), context.int(64));
        builder.and(agreed, agreed.ty().constant(MAX_PACK - 1))
    }

    /// The work-group's part of shared memory, where each has `bytes`.
    fn share(&self, memory: Global<'c>, bytes: Value<'c>) -> Value<'c> {
        let (builder, context) = (&self.builder, self.builder.context());
        let memory = builder.cast(Opcode::AddrSpaceCast, memory.value(), context.pointer());
        builder.gep(context.int(8), memory, &[builder.mul(self.index_in_pack, bytes).with_nuw()])
    }

    fn local_memory(&self) -> Value<'c> {
        let ty = self.builder.context().int(8).array(0);
        let memory = self.builder.module().add_global("aptus.local", ty, SHARED);
        memory.value().set_alignment(LOCAL_ALIGN as u32);
        self.share(memory, self.local_offset(self.header_at(&self.builder, offset_of!(Header, local_memory))))
    }

    /// The mask changes no offset in local memory. It shows LLVM the alignment, and that 32 bits do.
    fn local_offset(&self, offset: Value<'c>) -> Value<'c> {
        self.builder.and(offset, offset.ty().constant((1 << 24) - LOCAL_ALIGN))
    }

    /// The memory for [`Intrinsic::GroupScratch`](aptus_core::symbols::Intrinsic).
    pub(super) fn group_scratch(&self) -> Value<'c> {
        let context = self.builder.context();
        let memory = *self.scratch.get_or_init(|| {
            let ty = context.int(8).array(GROUP_SCRATCH);
            let memory = self.builder.module().add_global("aptus.scratch", ty, SHARED);
            memory.set_initializer(ty.poison());
            memory.set_linkage(Linkage::Internal);
            memory.value().set_alignment(16);
            memory
        });
        self.share(memory, context.int(64).constant(GROUP_SCRATCH / u64::from(MAX_PACK)))
    }

    fn receive_params(&self) -> Vec<Value<'c>> {
        let (builder, context) = (&self.builder, self.builder.context());
        let (byte, i64) = (context.int(8), context.int(64));
        let mut offsets = vec![0; self.kernel.portable.params.len()];
        place_local_memory(
            &self.kernel.portable.params,
            |_| 0,
            |index, offset| offsets[index] = offset,
        );
        let mut arguments = self.function.params().into_iter().skip(1);
        let mut next = || arguments.next().expect("the entry declares it");
        let local_memory = LazyCell::new(|| self.local_memory());
        let pairs = self
            .kernel
            .portable
            .params
            .iter()
            .zip(offsets)
            .map(|(param, offset)| match param.kind {
                ParamKind::Local => [builder.offset(*local_memory, offset), i64.constant(1)],
                ParamKind::LocalSlice => {
let offset = self.local_offset(next());
let len = if param.size == 0 {
                        next()
                    } else {
                        self.narrow(next())
                    };
                    [builder.gep(byte, *local_memory, &[offset]), len]
                }
                ParamKind::Value if param.size == 0 || param.align > PARAM_ALIGN => {
                    let copy = builder.alloca(byte.array(param.size));
                    copy.set_alignment(param.align as u32);
                    if param.size > 0 {
                        builder.memcpy(copy, next(), PARAM_ALIGN as u32, i64.constant(param.size));
                    }
                    [copy, i64.zero()]
                }
                ParamKind::Value => [next(), i64.zero()],
                _ => [next(), next()],
            });
        pairs.flatten().collect()
    }

    /// `value`, which is known to fit in 32 bits.
    pub(super) fn narrow(&self, value: Value<'c>) -> Value<'c> {
        self.builder.and(value, value.ty().constant(u32::MAX))
    }

    /// Loads the field of the header at `offset`.
    pub(super) fn header_at(&self, builder: &Builder<'_, 'c>, offset: usize) -> Value<'c> {
        let field = builder.offset(self.function.params()[0], offset as u64);
        builder.load(builder.context().int(64), field)
    }

    /// A field of each [`Axis`]. Axes beyond the kernel's rank are `unused`.
    fn header_axes(&self, offset: usize, unused: u64) -> [Value<'c>; 3] {
        self.axes(unused, |axis| {
            self.header_at(&self.builder, Header::size(axis) + offset)
        })
    }

    fn axes(&self, unused: u64, value: impl Fn(usize) -> Value<'c>) -> [Value<'c>; 3] {
        let (rank, unused) = (
            self.kernel.portable.rank.into(),
            self.builder.context().int(64).constant(unused),
        );
        std::array::from_fn(|axis| if axis < rank { value(axis) } else { unused })
    }

    /// A special register such as `tid.x`, whose value is below `limit`.
    pub(super) fn register(&self, name: &str, axis: usize, limit: u64) -> Value<'c> {
        let context = self.builder.context();
        if limit == 1 {
            return context.int(64).zero();
        }
        let name = format!("llvm.nvvm.read.ptx.sreg.{name}.{}", ["x", "y", "z"][axis]);
        let value = self.builder.intrinsic(&name, &[], &[]);
        let range = [0, limit].map(|end| context.int(32).constant(end).as_metadata());
        value.set_metadata("range", context.metadata_node(&range));
        self.builder.resize(value, context.int(64))
    }

    /// The place of a thread that runs one work-item, in work-groups of `size`; by default, its block's.
    pub(super) fn place(&self, size: Option<[u64; 3]>, form: Form) -> Place<'c> {
        let (builder, i64) = (&self.builder, self.builder.context().int(64));
        let local_size = self.axes(1, |axis| match size.or(self.threads) {
            Some(size) => i64.constant(size[axis]),
            None => self.register("ntid", axis, u64::from(MAX_BLOCK) + 1),
        });
        let mut local_id = self.axes(0, |axis| {
            self.register(
                "tid",
                axis,
                self.threads
                    .map_or(MAX_BLOCK.into(), |threads| threads[axis]),
            )
        });
        let mut group_id = self.axes(0, |axis| self.register("ctaid", axis, MAX_GRID[axis]));
        let mut global_size = self.header_axes(offset_of!(Axis, global), 1);
        if let Some(threads) = self.threads.filter(|_| self.is_pack()) {
            let lane = self.register("tid", 0, WARP.into());
            local_id = self.axes(0, |axis| {
                let within = builder.binary(Opcode::UDiv, lane, i64.constant(threads[..axis].iter().product::<u64>()));
                builder.binary(Opcode::URem, within, i64.constant(threads[axis]))
            });
            let pack = [self.index_in_pack, self.register("ntid", 1, u64::from(MAX_PACK) + 1)];
            group_id[0] = linear(builder, &[pack[0], group_id[0]], &[pack[1]; 2]);
        }
        if let Form::Plain = form {
            let first_block = self.header_axes(offset_of!(Axis, first_block), 0);
            group_id = self.axes(0, |axis| {
                builder.add(first_block[axis], group_id[axis]).with_nuw()
            });
        }
        let mut global_id = self.axes(0, |axis| {
            linear(
                builder,
                &[local_id[axis], group_id[axis]],
                &[local_size[axis]; 2],
            )
        });
        if let Form::Coarse { axis: 1.. } = form {
            for value in global_id.iter_mut().chain(&mut global_size) {
                *value = self.narrow(*value);
            }
        }
        Place {
            group_count: self.header_axes(offset_of!(Axis, groups), 1),
            lane: builder.and(
                linear(builder, &local_id, &local_size),
                i64.constant(WARP - 1),
            ),
            global_id,
            global_size,
            local_id,
            local_size,
            group_id,
        }
    }

    /// What stands for `value`, if it is a parameter of the portable kernel.
    pub(super) fn param(&self, value: Value<'c>) -> Option<Value<'c>> {
        value
            .is_argument()
            .then(|| self.params[value.argument_index()])
    }

    /// A builder for stack memory.
    pub(super) fn on_stack(&self) -> Builder<'m, 'c> {
        let first = self.function.entry_block().first_instruction();
        Builder::before(
            self.builder.module(),
            first.expect("the prologue reads the header"),
        )
    }

    /// Ends the thread unless `condition` holds.
    pub(super) fn exit_unless(&self, condition: Value<'c>) {
        Builder::at_end(self.builder.module(), self.continue_if(condition)).ret(None);
    }

    /// Goes on where `condition` holds, and returns the empty block where it does not.
    pub(super) fn continue_if(&self, condition: Value<'c>) -> Block<'c> {
        let (then, otherwise) = (self.builder.new_block(), self.builder.new_block());
        self.builder.branch(condition, then, otherwise);
        self.builder.move_to_end(then);
        otherwise
    }
}

fn declare<'c>(module: &Module<'c>, name: &str, kernel: &PortableKernel) -> Function<'c> {
    let context = module.context();
    let (pointer, i64) = (context.pointer(), context.int(64));
    let header = Param {
        kind: ParamKind::Value,
        size: Header::size(kernel.rank.into()) as u64,
        align: 8,
    };
    let (mut types, mut pointers) = (Vec::new(), Vec::new());
    for param in std::iter::once(&header).chain(&kernel.params) {
        let slots: &[_] = match passing(param) {
            Passing::Nothing => continue,
            Passing::Bytes => &[pointer],
            Passing::AddressAndLen if param.kind == ParamKind::LocalSlice => &[i64, i64],
            Passing::AddressAndLen => &[pointer, i64],
        };
        if slots[0] == pointer {
            pointers.push((types.len(), param));
        }
        types.extend(slots);
    }
    let function = module.add_function(name, context.void().function(&types));
    function.set_calling_convention(PTX_KERNEL);
    for flag in ["convergent", "nounwind"] {
        function.add_attribute(Slot::Function, Attribute::Flag(flag));
    }
    for (index, param) in pointers {
        let add = |attribute| function.add_attribute(Slot::Param(index), attribute);
        match param.kind {
            ParamKind::Value => {
                function.pass_by_value(index, context.int(8).array(param.size));
                add(Attribute::Int("align", param.align.min(PARAM_ALIGN)));
                continue;
            }
            // Together these two give non-coherent loads.
            ParamKind::Slice => ["noalias", "readonly"]
                .map(Attribute::Flag)
                .into_iter()
                .for_each(add),
            ParamKind::Element => add(Attribute::Flag("noalias")),
            _ => {}
        }
        add(Attribute::Int("align", param.align));
    }
    function
}
