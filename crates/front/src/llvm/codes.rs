//! The enumerations of `llvm-c/Core.h`. Their numbers are stable across versions.

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $code:pat,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            pub fn from_code(code: u32) -> $name {
                match code {
                    $($code => $name::$variant,)*
                }
            }
        }
    )*};
}

codes! {
    ValueKind {
        Function = 5,
        Global = 8,
        Expression = 10,
        Elements = 11..=13 | 16 | 17,
        Undefined = 14 | 25,
        Zero = 15 | 20 | 26,
        Int = 18,
        Float = 19,
        Metadata = 22,
        Assembly = 23,
        Instruction = 24,
        Other = _,
    }

    Linkage {
        External = 0,
        AvailableExternally = 1,
        LinkOnce = 2..=4,
        Weak = 5 | 6 | 12 | 14,
        Appending = 7,
        Internal = _,
    }

    Ordering {
        NotAtomic = 0,
        Relaxed = 1 | 2,
        Acquire = 4,
        Release = 5,
        AcquireRelease = 6,
        Sequential = _,
    }

    /// What an `atomicrmw` does.
    Update {
        Exchange = 0,
        Add = 1,
        Sub = 2,
        And = 3,
        Nand = 4,
        Or = 5,
        Xor = 6,
        SMax = 7,
        SMin = 8,
        UMax = 9,
        UMin = 10,
        FAdd = 11,
        FSub = 12,
        FMax = 13,
        FMin = 14,
        Other = _,
    }

    Opcode {
        Return = 1,
        Branch = 2 | 70 | 71,
        Switch = 3,
        Unreachable = 7,
        Add = 8,
        FAdd = 9,
        Sub = 10,
        FSub = 11,
        Mul = 12,
        FMul = 13,
        UDiv = 14,
        SDiv = 15,
        FDiv = 16,
        URem = 17,
        SRem = 18,
        FRem = 19,
        Shl = 20,
        LShr = 21,
        AShr = 22,
        And = 23,
        Or = 24,
        Xor = 25,
        Alloca = 26,
        Load = 27,
        Store = 28,
        GetElementPtr = 29,
        Trunc = 30,
        ZExt = 31,
        SExt = 32,
        FpToUi = 33,
        FpToSi = 34,
        UiToFp = 35,
        SiToFp = 36,
        FpTrunc = 37,
        FpExt = 38,
        PtrToInt = 39 | 69,
        IntToPtr = 40,
        BitCast = 41,
        ICmp = 42,
        FCmp = 43,
        Phi = 44,
        Call = 45,
        Select = 46,
        ExtractElement = 50,
        InsertElement = 51,
        ShuffleVector = 52,
        ExtractValue = 53,
        InsertValue = 54,
        Fence = 55,
        CompareExchange = 56,
        AtomicUpdate = 57,
        AddrSpaceCast = 60,
        FNeg = 66,
        Freeze = 68,
        Other = _,
    }
}

impl Linkage {
    pub const INTERNAL_CODE: u32 = 8;
}
