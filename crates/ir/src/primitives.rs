//! The constants that the built-in library passes to the back end's primitives, and gets from them.
//!
//! The library is compiled with a macro for each, so neither side writes a number. `shaders/include/primitives.h`
//! declares the primitives.

macro_rules! constants {
    ($($(#[$doc:meta])* enum $type:ident { $($(#[$note:meta])* $variant:ident: $name:ident,)* })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum $type {
                $($(#[$note])* $variant,)*
            }

            impl $type {
                pub fn from_number(number: u64) -> Option<$type> {
                    [$($type::$variant),*].into_iter().find(|&constant| constant as u64 == number)
                }
            }
        )*

        /// The name and value of each macro.
        pub const MACROS: &[(&str, u64)] = &[$($((stringify!($name), $type::$variant as u64),)*)*];
    };
}

constants! {
    /// What `__clutch_fact` tells of the device. Each answer is 0 or 1, unless it says otherwise.
    enum Fact {
        FusedFma: CLUTCH_FACT_FUSED_FMA,
        FusedDoubleFma: CLUTCH_FACT_FUSED_DOUBLE_FMA,
        TightFloatFunctions: CLUTCH_FACT_TIGHT_FLOAT_FUNCTIONS,
        Software: CLUTCH_FACT_SOFTWARE,
        /// A number, which is 0 without sub-groups.
        SubGroupSize: CLUTCH_FACT_SUB_GROUP_SIZE,
        FiltersFloats: CLUTCH_FACT_FILTERS_FLOATS,
        MisroundsDoubles: CLUTCH_FACT_MISROUNDS_DOUBLES,
        KeepsSubnormalFloats: CLUTCH_FACT_KEEPS_SUBNORMAL_FLOATS,
        /// The device has `half`, rounds it to even, and keeps its subnormals, infinities and NaNs.
        IeeeHalves: CLUTCH_FACT_IEEE_HALVES,
        /// A bit for each float atomic that has an instruction. Its number is the sum of 4 for a double, 2 for a
        /// minimum or maximum, and 1 for local memory.
        FloatAtomics: CLUTCH_FACT_FLOAT_ATOMICS,
        ExactDoubleDivision: CLUTCH_FACT_EXACT_DOUBLE_DIVISION,
    }

    /// What `__clutch_work_item` is asked. The queries from `WorkDim` on ignore the dimension.
    enum Query {
        GlobalId: CLUTCH_GLOBAL_ID,
        LocalId: CLUTCH_LOCAL_ID,
        GroupId: CLUTCH_GROUP_ID,
        GlobalOffset: CLUTCH_GLOBAL_OFFSET,
        GlobalSize: CLUTCH_GLOBAL_SIZE,
        LocalSize: CLUTCH_LOCAL_SIZE,
        EnqueuedLocalSize: CLUTCH_ENQUEUED_LOCAL_SIZE,
        GroupCount: CLUTCH_NUM_GROUPS,
        WorkDim: CLUTCH_WORK_DIM,
        LocalLinearId: CLUTCH_LOCAL_LINEAR_ID,
        SubGroupId: CLUTCH_SUB_GROUP_ID,
        SubGroupLocalId: CLUTCH_SUB_GROUP_LOCAL_ID,
        SubGroupCount: CLUTCH_NUM_SUB_GROUPS,
    }

    /// Where `__clutch_space` says that a generic pointer points. Null and constant memory count as global.
    enum Pointee {
        Private: CLUTCH_SPACE_PRIVATE,
        Global: CLUTCH_SPACE_GLOBAL,
        Local: CLUTCH_SPACE_LOCAL,
    }
}
