//! The pieces that sequences are made of, in AT&T syntax.
//!
//! Between pieces, CF, PF, ZF, SF and OF are all defined, DF is clear, and the stacks are balanced.
//!
//! | Placeholder | Stands for |
//! |---|---|
//! | `<a>` `<b>` `<s>` | two registers of one random width, and that width's suffix |
//! | `<aq>` `<ad>` `<aw>` `<ab>` | a register at a given width; likewise for `b` and `c` |
//! | `<h>` | a high-byte register |
//! | `<m>` | any memory operand; no register may be written before its last use |
//! | `<n>` | the same, aligned to 64 bytes |
//! | `<g>` | a RIP-relative operand, which is safe anywhere |
//! | `<i>` `<cc>` `<alu>` | a small number, a condition, an arithmetic operation |
//! | `<x>` `<y>` `<X>` `<Y>` `<k>` | numbers of vector registers below 16, below 32, and of a mask register |
//! | `<L>` | a prefix for labels |
//! | `<f>` | an instruction that defines all the flags |
//! | `<*>` | a few more pieces |

pub const INTEGER: &[&str] = &[
    "<alu><s> <a>, <b>",
    "<alu><s> <m>, <a>",
    "<alu><s> <a>, <m>",
    "<alu><s> $<i>, <m>",
    "mov<s> <m>, <a>",
    "mov<s> <a>, <m>",
    "mov<s> $<i>, <m>",
    "movsbq <m>, <aq>",
    "movzwl <m>, <ad>",
    "movslq <m>, <aq>",
    "lea <i>(<aq>,<bq>,4), <cq>",
    "lea <g>, <ad>",
    "xchg<s> <a>, <b>",
    "bswap <aq>",
    "not<s> <m>",
    "neg<s> <m>",
    "test<s> <a>, <m>",
    "imul <m>, <aq>; <f>",
    "mul<s> <m>; <f>",
    "movq $<i> + 1, <g>; mov $0, %edx; divq <g>; <f>",
    "cqto",
    "movb <h>, <m>",
    "movb <m>, <h>",
    "<alu>b <h>, <m>",
    "xchgb <h>, %bl",
    "movzbl <h>, %esi",
    "xchg<s> <a>, <n>",
    "lock xadd<s> <a>, <n>",
    "lock cmpxchg<s> <a>, <n>",
    "lock cmpxchg16b <n>",
    "lock cmpxchg8b <n>",
    "lea <g>, %rbx; xlat",
    "add <aq>, %fs:local@tpoff",
    "mov $local@tpoff, <aq>; mov %fs:(<aq>), <bq>",
    "prefetcht0 (<aq>); nopl 8(<aq>,<bq>,2)",
    "movnti <aq>, <m>",
];

/// Pieces that read the flags, or write only some of them.
pub const FLAGS: &[&str] = &[
    "set<cc> <m>",
    "set<cc> <ab>",
    "cmov<cc> <m>, <aq>",
    "cmov<cc> <ad>, <bd>",
    "adc<s> <m>, <a>",
    "sbb<s> <a>, <m>",
    "inc<s> <m>",
    "dec<s> <a>",
    "rol<s> $1, <m>",
    "rcr<s> $1, <m>",
    "shl<s> $1, <m>",
    "mov $0, %ecx; shl<s> %cl, <m>",
    "mov $64, %ecx; sarq %cl, <aq>",
    "shl<s> $0, <m>",
    "shld $<i>, <aq>, <m>; <f>",
    "btsq $<i>, <m>; adc <aq>, <bq>",
    "movsbq <ab>, <bq>; btc <bq>, <g>; sbb <cq>, <cq>",
    "cmc",
    "stc",
    "sahf",
    "lahf; mov <aq>, <g>; sahf; mov $0, %eax",
    "pushfq; pop <aq>; and $0x8c5, <aq>",
    "pushfq; <*>; popfq",
];

pub const CONTROL: &[&str] = &[
    "j<cc> <L>1; <*>; <L>1:",
    "j<cc> <L>1; <*>; jmp <L>2; <L>1: <*>; <L>2:",
    "mov <aq>, <g>; j<cc> <L>1; mov <g>, <bq>; <L>1: set<cc> <cb>",
    "call <L>1; jmp <L>2; <L>1: <*>; ret; <L>2:",
    "push <aq>; call <L>1; jmp <L>2; <L>1: <*>; ret $8; <L>2:",
    "call <L>1; <L>1: pop <aq>",
    "lea <L>1(%rip), <aq>; call *<aq>; jmp <L>2; <L>1: <*>; rep ret; <L>2:",
    "lea <L>1(%rip), <aq>; mov <aq>, <g>; call *<g>; jmp <L>2; <L>1: <*>; ret; <L>2:",
    "lea <L>1(%rip), <aq>; push <aq>; call *(%rsp); jmp <L>2; <L>1: ret $8; <L>2:",
    "lea <L>1(%rip), <aq>; lea <L>2(%rip), <bq>; cmov<cc> <bq>, <aq>; notrack jmp *<aq>; <L>1: <*>; <L>2:",
    "lea <L>1(%rip), <aq>; mov <aq>, -16(%rsp); jmp *-16(%rsp); ud2; <L>1:",
    "lea <L>1(%rip), <aq>; push <aq>; ret; ud2; <L>1:",
    "mov $3, %ecx; <L>1: push %rcx; <*>; pop %rcx; loop <L>2; jmp <L>3; <L>2: jmp <L>1; <L>3:",
    "mov $5, %ecx; <L>1: adc <aq>, <g>; loopne <L>1",
    "mov $5, %ecx; <L>1: cmp <ab>, <g>; loope <L>1",
    "set<cc> %cl; movzbl %cl, %ecx; jrcxz <L>1; notq <g>; <L>1:",
    "movabs $0x100000000, %rcx; jecxz <L>1; notq <g>; <L>1:",
    "jmp <L>1 + 1; <L>1: lock incl buffer(%rip)",
    "push <aq>; <*>; pop <bq>",
    "pushq <m>; popq <g>",
    "pushw <aw>; popw <bw>",
    "push <aq>; push <bq>; popq (%rsp); pop <cq>",
    "push %rbp; mov %rsp, %rbp; lea -64(%rsp), %rsp; mov <aq>, -8(%rbp); mov -8(%rbp), <bq>; leave",
    "mov <aq>, -128(%rsp); mov <bq>, -8(%rsp); adc <cq>, <g>; j<cc> <L>1; <L>1: mov -128(%rsp), <bq>; mov -8(%rsp), <aq>",
    "mov %rsp, saved_stack(%rip); lea stack_top(%rip), %rsp; push <aq>; adc <bq>, <g>; pop <cq>; mov saved_stack(%rip), %rsp",
    "mov $9999, %eax; syscall; mov $0, %r11d",
];

pub const STRINGS: &[&str] = &[
    "lea <g>, %rsi; lea buffer + 2048(%rip), %rdi; mov $<i>, %ecx; rep movs<s>",
    "lea <g>, %rsi; lea 3(%rsi), %rdi; mov $<i>, %ecx; std; rep movs<s>; cld",
    "lea <g>, %rdi; mov $<i>, %ecx; rep stos<s>",
    "mov heap(%rip), %rdi; lea 2048(%rdi), %rdi; mov $<i>, %ecx; std; rep stos<s>; cld; sub heap(%rip), %rdi",
    "lea <g>, %rdi; mov $<i>, %ecx; repne scasb",
    "lea <g>, %rsi; lea 8(%rsi), %rdi; mov $<i>, %ecx; repe cmps<s>",
    "lea <g>, %rsi; lea 1(%rsi), %rdi; mov $<i>, %ecx; std; repne cmpsb; cld",
    "mov $0, %ecx; repe cmpsb",
    "lea <g>, %rsi; lea 9(%rsi), %rdi; lods<s>; stos<s>; movs<s>",
    "std; mov <aq>, <g>; j<cc> <L>1; <L>1: lea <g>, %rsi; lods<s>; cld",
];

pub const SSE_AND_X87: &[&str] = &[
    "movdqu <m>, %xmm<x>",
    "movups %xmm<x>, <m>",
    "paddq <n>, %xmm<x>",
    "pxor %xmm<x>, %xmm<y>",
    "pshufd $<i>, <n>, %xmm<x>",
    "movq <aq>, %xmm<x>",
    "movq %xmm<x>, <aq>",
    "pinsrw $3, <m>, %xmm<x>",
    "movhps %xmm<x>, <m>",
    "cvtsi2sdl <m>, %xmm<x>; sqrtsd %xmm<x>, %xmm<y>",
    "ucomisd <m>, %xmm<x>",
    "lea <g>, %rdi; maskmovdqu %xmm<x>, %xmm<y>",
    "push $0x7f80; ldmxcsr (%rsp); <*>; stmxcsr <g>; movl $0x1f80, (%rsp); ldmxcsr (%rsp); lea 8(%rsp), %rsp",
    "fildl <g>; <*>; fldpi; fmulp; fstpt <g>",
    "fildq <m>; fabs; fsqrt; fistpl <m>",
    "fildl <m>; fldz; fucomip; fcmovb %st(0), %st; fstps <m>",
];

pub const BMI2_AND_ADX: &[&str] = &[
    "mulx <m>, <aq>, <bq>",
    "shlx <aq>, <m>, <bq>",
    "rorx $<i>, <m>, <aq>",
    "pext <m>, <aq>, <bq>",
    "adcx <m>, <aq>",
    "adox <m>, <aq>",
    "popcnt <m>, <aq>",
    "crc32q <m>, <aq>",
    "movbe <aq>, <m>",
];

pub const AVX2: &[&str] = &[
    "vmovdqu <m>, %ymm<x>",
    "vmovdqu %ymm<x>, <m>",
    "vpaddd <m>, %ymm<x>, %ymm<y>",
    "vpbroadcastw <m>, %ymm<x>",
    "vextracti128 $1, %ymm<x>, <m>",
    "vpermq $<i>, <m>, %ymm<x>",
    "vptest <m>, %ymm<x>",
    "vpmovmskb %ymm<x>, <ad>",
    "vpmaskmovd <m>, %ymm<x>, %ymm<y>",
    "vpmaskmovq %ymm<x>, %ymm<y>, <m>",
    "lea <g>, <aq>; vpsrad $25, %ymm<x>, %ymm1; vmovdqa %ymm<y>, %ymm2; vpgatherdd %ymm2, (<aq>,%ymm1,4), %ymm3",
    "lea <g>, <aq>; vpsrlq $57, %ymm<x>, %ymm14; vpgatherqq %ymm13, 8(<aq>,%ymm14,8), %ymm15",
    "lea <g>, %rsi; pcmpistri $12, (%rsi), %xmm<x>",
];

pub const AVX512: &[&str] = &[
    "vmovdqu64 <m>, %zmm<X>",
    "vmovdqu8 <m>, %zmm<X>{%k<k>}{z}",
    "vmovdqu16 %zmm<X>, <m>{%k<k>}",
    "vmovdqu32 %ymm<X>, <m>{%k<k>}",
    "vpaddd <m>{1to16}, %zmm<X>, %zmm<Y>{%k<k>}",
    "vpternlogq $<i>, <m>, %zmm<X>, %zmm<Y>",
    "vpcmpub $1, <m>, %zmm<X>, %k<k>",
    "kmovq <m>, %k<k>",
    "kmovw %k<k>, <m>",
    "kmovq <aq>, %k0; kxorq %k0, %k<k>, %k<k>",
    "kortestw %k0, %k<k>",
    "vpcompressd %zmm<X>, <m>{%k<k>}",
    "vpexpandq <m>, %zmm<X>{%k<k>}",
    "vpmovqb %zmm<X>, <m>{%k<k>}",
    "kxorq %k<k>, %k<k>, %k<k>; vmovdqu8 (<aq>), %zmm<X>{%k<k>}",
    "lea <g>, <aq>; vpsrad $25, %zmm<X>, %zmm17; vpgatherdd (<aq>,%zmm17,4), %zmm4{%k<k>}",
    "lea <g>, <aq>; vpsraq $57, %zmm<X>, %zmm5; vpscatterqq %zmm<Y>, 8(<aq>,%zmm5,8){%k<k>}",
];
