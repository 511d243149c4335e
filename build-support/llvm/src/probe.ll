; The module that probe.rs has LLVM read. It is never verified or compiled.

@External = global i8 0
@LinkOnceOdr = linkonce_odr global i8 0
@Appending = appending global [0 x i8] zeroinitializer
@Internal = internal global i8 0
@Private = private global i8 0

declare void @no_memory() memory(none)
declare void @argument_memory() memory(argmem: readwrite)
declare void @hidden_memory() memory(inaccessiblemem: readwrite)

declare void @types(half, float, double, fp128, i7, { i8 }, [2 x i8], ptr addrspace(3), <2 x i8>)

; The comment after each instruction is what the wrapper must make of it.
define void @instructions(i1 %c, i32 %i, i32 %j, float %x, float %y, ptr %p, <2 x i32> %v, <2 x i32> %w, { i32 } %s) {
entry:
  add i32 %i, %j                                                ; Add i j
  sub i32 %i, %j                                                ; Sub i j
  mul i32 %i, %j                                                ; Mul i j
  udiv i32 %i, %j                                               ; UDiv i j
  sdiv i32 %i, %j                                               ; SDiv i j
  urem i32 %i, %j                                               ; URem i j
  srem i32 %i, %j                                               ; SRem i j
  shl i32 %i, %j                                                ; Shl i j
  lshr i32 %i, %j                                               ; LShr i j
  ashr i32 %i, %j                                               ; AShr i j
  and i32 %i, %j                                                ; And i j
  or i32 %i, %j                                                 ; Or i j
  xor i32 %i, %j                                                ; Xor i j
  fadd float %x, %y                                             ; FAdd x y
  fsub float %x, %y                                             ; FSub x y
  fmul float %x, %y                                             ; FMul x y
  fdiv float %x, %y                                             ; FDiv x y
  frem float %x, %y                                             ; FRem x y
  fneg float %x                                                 ; FNeg x
  fadd reassoc nsz float %x, %y                                 ; FAdd x y reassociate
  fdiv arcp float %x, %y                                        ; FDiv x y reciprocal
  fmul contract float %x, %y                                    ; FMul x y contract

  trunc i32 %i to i8                                            ; Trunc i
  zext i32 %i to i64                                            ; ZExt i
  sext i32 %i to i64                                            ; SExt i
  fptoui float %x to i32                                        ; FpToUi x
  fptosi float %x to i32                                        ; FpToSi x
  uitofp i32 %i to float                                        ; UiToFp i
  sitofp i32 %i to float                                        ; SiToFp i
  fptrunc float %x to half                                      ; FpTrunc x
  fpext float %x to double                                      ; FpExt x
  ptrtoint ptr %p to i64                                        ; PtrToInt p
  inttoptr i32 %i to ptr                                        ; IntToPtr i
  bitcast i32 %i to float                                       ; BitCast i
  addrspacecast ptr %p to ptr addrspace(1)                      ; AddrSpaceCast p

  icmp eq i32 %i, %j                                            ; ICmp i j Eq
  icmp ne i32 %i, %j                                            ; ICmp i j Ne
  icmp ugt i32 %i, %j                                           ; ICmp i j Ugt
  icmp uge i32 %i, %j                                           ; ICmp i j Uge
  icmp ult i32 %i, %j                                           ; ICmp i j Ult
  icmp ule i32 %i, %j                                           ; ICmp i j Ule
  icmp sgt i32 %i, %j                                           ; ICmp i j Sgt
  icmp sge i32 %i, %j                                           ; ICmp i j Sge
  icmp slt i32 %i, %j                                           ; ICmp i j Slt
  icmp sle i32 %i, %j                                           ; ICmp i j Sle
  fcmp false float %x, %y                                       ; FCmp x y False
  fcmp oeq float %x, %y                                         ; FCmp x y Oeq
  fcmp ogt float %x, %y                                         ; FCmp x y Ogt
  fcmp oge float %x, %y                                         ; FCmp x y Oge
  fcmp olt float %x, %y                                         ; FCmp x y Olt
  fcmp ole float %x, %y                                         ; FCmp x y Ole
  fcmp one float %x, %y                                         ; FCmp x y One
  fcmp ord float %x, %y                                         ; FCmp x y Ord
  fcmp uno float %x, %y                                         ; FCmp x y Uno
  fcmp ueq float %x, %y                                         ; FCmp x y Ueq
  fcmp ugt float %x, %y                                         ; FCmp x y Ugt
  fcmp uge float %x, %y                                         ; FCmp x y Uge
  fcmp ult float %x, %y                                         ; FCmp x y Ult
  fcmp ule float %x, %y                                         ; FCmp x y Ule
  fcmp une float %x, %y                                         ; FCmp x y Une
  fcmp true float %x, %y                                        ; FCmp x y True

  alloca i32, i32 %i                                            ; Alloca i
  getelementptr i8, ptr %p, i32 %i                              ; Gep p i
  store i32 %i, ptr %p                                          ; Store i p NotAtomic
  load atomic i32, ptr %p unordered, align 4                    ; Load p Unordered
  fence acquire                                                 ; Fence Acquire
  fence release                                                 ; Fence Release
  fence acq_rel                                                 ; Fence AcqRel
  fence seq_cst                                                 ; Fence SeqCst
  cmpxchg ptr %p, i32 %i, i32 %j monotonic monotonic            ; CmpXchg p i j
  atomicrmw xchg ptr %p, i32 %i monotonic                       ; AtomicRmw p i Xchg Relaxed
  atomicrmw add ptr %p, i32 %i monotonic                        ; AtomicRmw p i Add Relaxed
  atomicrmw sub ptr %p, i32 %i monotonic                        ; AtomicRmw p i Sub Relaxed
  atomicrmw and ptr %p, i32 %i monotonic                        ; AtomicRmw p i And Relaxed
  atomicrmw nand ptr %p, i32 %i monotonic                       ; AtomicRmw p i Nand Relaxed
  atomicrmw or ptr %p, i32 %i monotonic                         ; AtomicRmw p i Or Relaxed
  atomicrmw xor ptr %p, i32 %i monotonic                        ; AtomicRmw p i Xor Relaxed
  atomicrmw max ptr %p, i32 %i monotonic                        ; AtomicRmw p i Max Relaxed
  atomicrmw min ptr %p, i32 %i monotonic                        ; AtomicRmw p i Min Relaxed
  atomicrmw umax ptr %p, i32 %i monotonic                       ; AtomicRmw p i UMax Relaxed
  atomicrmw umin ptr %p, i32 %i monotonic                       ; AtomicRmw p i UMin Relaxed
  atomicrmw fadd ptr %p, float %x monotonic                     ; AtomicRmw p x FAdd Relaxed

  select i1 %c, i32 %i, i32 %j                                  ; Select c i j
  freeze i32 %i                                                 ; Freeze i
  extractelement <2 x i32> %v, i32 %i                           ; ExtractElement v i
  insertelement <2 x i32> %v, i32 %i, i32 %j                    ; InsertElement v i j
  shufflevector <2 x i32> %v, <2 x i32> %w, <1 x i32> poison    ; ShuffleVector v w
  extractvalue { i32 } %s, 0                                    ; ExtractValue s
  insertvalue { i32 } %s, i32 %i, 0                             ; InsertValue s i
  call void %p(i32 %i, i32 %j)                                  ; Call i j p
  br label %a                                                   ; Jump a
a:
  phi i32 [ %i, %entry ]                                        ; Phi i
  br i1 %c, label %b, label %d                                  ; Branch c b d
b:
  switch i32 %i, label %d [ i32 0, label %e ]                   ; Switch
d:
  indirectbr ptr %p, [ label %e ]                               ; IndirectBr
e:
  invoke void %p() to label %f unwind label %g                  ; Invoke
f:
  callbr void asm "", ""() to label %h []                       ; CallBr
g:
  unreachable                                                   ; Unreachable
h:
  ret void, !debug_nodes !0                                     ; Ret
}

!0 = !{!"text", !1, !2, !3, !4, !5, !6, !7, !8, !9}
!1 = !{!9}
!2 = !DIDerivedType(tag: DW_TAG_member, name: "field", scope: !3, baseType: !3)
!3 = !DICompositeType(tag: DW_TAG_structure_type, name: "struct", scope: !8, elements: !{!2})
!4 = !DISubroutineType(types: !{!3})
!5 = distinct !DISubprogram(name: "function", linkageName: "symbol", scope: !8, type: !4, retainedNodes: !1)
!6 = distinct !DILexicalBlock(scope: !5)
!7 = !DILexicalBlockFile(scope: !6, discriminator: 0)
!8 = !DINamespace(name: "module", scope: !10)
!9 = !DILocalVariable(name: "variable", scope: !6, type: !3)
!10 = !DINamespace(name: "crate", scope: null)
