//! The reasons for which a module or an entry point is left as it is, although it may be valid.

/// Each message completes the words "it has", and is listed in `docs/spirv.md`.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Obstacle {
    #[error("the Kernel or the Linkage capability")]
    NotAShader,
    #[error("a function that is declared as several entry points")]
    SharedEntryFunction,
    #[error("decoration groups")]
    DecorationGroups,
    #[error("a global instruction of an extended set that is neither known nor NonSemantic")]
    UnknownGlobalInstruction,
    #[error("unstructured control flow")]
    Unstructured,
    #[error("a function without a body")]
    MissingBody,
    #[error("an unknown instruction that ends a block")]
    UnknownTerminator,
    #[error("an unknown instruction that may name a function")]
    UnknownCall,
    #[error("an unknown instruction that would have to be copied")]
    UnknownInstructionCopied,
    #[error("a pointer or an image that is derived from too many others")]
    LongHandleChain,
    #[error("a pointer, an image or a storage-only value that would have to pass through a phi")]
    ForbiddenPhi,
    #[error("a conversion with a rounding mode that is stored outside its loop or branch")]
    RoundedStore,
    #[error("an OpEmitMeshTasksEXT in the continue construct of a loop")]
    MeshTasksInContinue,
    #[error("more branches to one block than a phi can have operands")]
    PhiTooLong,
    #[error("a value whose definition would not dominate its use")]
    NotDominated,
    #[error("too many loads that may see too many stores")]
    TooManyLinks,
    #[error("too few ids left")]
    OutOfIds,
}
