//! What copying an instruction needs to know about it: which operands are ids, and whether it may go.

use spirv::{MemoryAccess, Op as Spv};

use super::binary::Inst;
use crate::ir::Scalar;

/// Opcodes whose operands are all ids, as inclusive ranges.
const ONLY_IDS: &[(Spv, Spv)] = &[
    (Spv::Nop, Spv::Undef),
    (Spv::FunctionParameter, Spv::FunctionCall),
    (Spv::ImageTexelPointer, Spv::ImageTexelPointer),
    (Spv::AccessChain, Spv::PtrAccessChain),
    (Spv::VectorExtractDynamic, Spv::VectorInsertDynamic),
    (Spv::CompositeConstruct, Spv::CompositeConstruct),
    (Spv::CopyObject, Spv::SampledImage),
    (Spv::Image, Spv::GenericCastToPtr),
    (Spv::Bitcast, Spv::Phi),
    (Spv::Label, Spv::Branch),
    (Spv::Kill, Spv::Unreachable),
    (Spv::GroupAll, Spv::GroupBroadcast),
    (Spv::ImageSparseTexelsResident, Spv::NoLine),
    (Spv::GroupNonUniformElect, Spv::GroupNonUniformBallotBitExtract),
    (Spv::GroupNonUniformBallotFindLSB, Spv::GroupNonUniformShuffleDown),
    (Spv::GroupNonUniformQuadBroadcast, Spv::PtrDiff),
    (Spv::InBoundsPtrAccessChain, Spv::InBoundsPtrAccessChain),
    (Spv::ColorAttachmentReadEXT, Spv::StencilAttachmentReadEXT),
    (Spv::TerminateInvocation, Spv::TerminateInvocation),
    (Spv::UntypedAccessChainKHR, Spv::UntypedInBoundsPtrAccessChainKHR),
    (Spv::FmaKHR, Spv::SubgroupReadInvocationKHR),
    (Spv::TraceRayKHR, Spv::TerminateRayKHR),
    (Spv::CooperativeMatrixLengthKHR, Spv::ExtractSubArrayQCOM),
    (Spv::FragmentMaskFetchAMD, Spv::FragmentFetchAMD),
    (Spv::ReadClockKHR, Spv::ReadClockKHR),
    (Spv::GroupNonUniformQuadAllKHR, Spv::GroupNonUniformQuadAnyKHR),
    (Spv::BufferPointerEXT, Spv::UntypedImageTexelPointerEXT),
    (Spv::HitObjectRecordHitMotionNV, Spv::ReorderThreadWithHintNV),
    (Spv::CooperativeVectorOuterProductAccumulateNV, Spv::CooperativeVectorReduceSumAccumulateNV),
    (Spv::CooperativeMatrixConvertNV, Spv::FetchMicroTriangleVertexBarycentricNV),
    (Spv::HitObjectRecordFromQueryEXT, Spv::HitObjectIsMissEXT),
    (Spv::CooperativeMatrixMulAddNV, Spv::EndInvocationInterlockEXT),
    (Spv::CreateTensorLayoutNV, Spv::ConvertSampledImageToUNV),
    (Spv::RayQueryGetIntersectionSpherePositionNV, Spv::RayQueryIsLSSHitNV),
    (Spv::AtomicFMinEXT, Spv::ExpectKHR),
    (Spv::RayQueryGetRayTMinKHR, Spv::AtomicFAddEXT),
];

/// Opcodes with one literal, and its place among the operands.
const ONE_LITERAL: &[(Spv, Spv, usize)] = &[
    (Spv::ExtInst, Spv::ExtInst, 1),
    (Spv::Function, Spv::Function, 0),
    (Spv::Variable, Spv::Variable, 0),
    (Spv::ArrayLength, Spv::ArrayLength, 1),
    (Spv::ImageSampleImplicitLod, Spv::ImageSampleExplicitLod, 2),
    (Spv::ImageSampleDrefImplicitLod, Spv::ImageSampleDrefExplicitLod, 3),
    (Spv::ImageSampleProjImplicitLod, Spv::ImageSampleProjExplicitLod, 2),
    (Spv::ImageSampleProjDrefImplicitLod, Spv::ImageSampleProjDrefExplicitLod, 3),
    (Spv::ImageFetch, Spv::ImageFetch, 2),
    (Spv::ImageGather, Spv::ImageDrefGather, 3),
    (Spv::ImageRead, Spv::ImageRead, 2),
    (Spv::ImageWrite, Spv::ImageWrite, 3),
    (Spv::SelectionMerge, Spv::SelectionMerge, 1),
    (Spv::GroupIAdd, Spv::GroupSMax, 1),
    (Spv::ImageSparseSampleImplicitLod, Spv::ImageSparseSampleExplicitLod, 2),
    (Spv::ImageSparseSampleDrefImplicitLod, Spv::ImageSparseSampleDrefExplicitLod, 3),
    (Spv::ImageSparseFetch, Spv::ImageSparseFetch, 2),
    (Spv::ImageSparseGather, Spv::ImageSparseDrefGather, 3),
    (Spv::ImageSparseRead, Spv::ImageSparseRead, 2),
    (Spv::GroupNonUniformBallotBitCount, Spv::GroupNonUniformBallotBitCount, 1),
    (Spv::GroupNonUniformIAdd, Spv::GroupNonUniformLogicalXor, 1),
    (Spv::SDot, Spv::SUDot, 2),
    (Spv::SDotAccSat, Spv::SUDotAccSat, 3),
    (Spv::UntypedArrayLengthKHR, Spv::UntypedArrayLengthKHR, 2),
    (Spv::CooperativeMatrixMulAddKHR, Spv::CooperativeMatrixMulAddKHR, 3),
    (Spv::GroupIAddNonUniformAMD, Spv::GroupSMaxNonUniformAMD, 1),
    (Spv::ImageSampleFootprintNV, Spv::ImageSampleFootprintNV, 4),
    (Spv::CooperativeVectorMatrixMulNV, Spv::CooperativeVectorMatrixMulNV, 10),
    (Spv::CooperativeVectorMatrixMulAddNV, Spv::CooperativeVectorMatrixMulAddNV, 13),
    (Spv::RawAccessChainNV, Spv::RawAccessChainNV, 4),
    (Spv::GroupIMulKHR, Spv::GroupLogicalXorKHR, 1),
];

/// Opcodes whose result depends on the operands alone, and on the neighbours' for derivatives.
const PURE: &[(Spv, Spv)] = &[
    (Spv::ArrayLength, Spv::ArrayLength),
    (Spv::VectorExtractDynamic, Spv::ImageDrefGather),
    (Spv::Image, Spv::FwidthCoarse),
    (Spv::CopyLogical, Spv::CopyLogical),
    (Spv::SDot, Spv::SUDotAccSat),
];

fn within(op: Spv, first: Spv, last: Spv) -> bool {
    (first as u32..=last as u32).contains(&(op as u32))
}

/// For each operand, whether it is an id. `None` if the instruction is not known well enough to tell.
pub(super) fn id_operands(inst: Inst) -> Option<Vec<bool>> {
    let (op, operands) = (inst.op()?, inst.operands());
    let by_place = |is_id: &dyn Fn(usize) -> bool| Some((0..operands.len()).map(is_id).collect());
    match op {
        Spv::Load => with_memory_operands(operands, 1),
        Spv::Store | Spv::CopyMemory | Spv::CooperativeVectorLoadNV => {
            with_memory_operands(operands, 2)
        }
        Spv::CooperativeMatrixLoadKHR
        | Spv::CooperativeMatrixLoadNV
        | Spv::CooperativeVectorStoreNV => with_memory_operands(operands, 3),
        Spv::CooperativeMatrixStoreKHR | Spv::CooperativeMatrixStoreNV => {
            with_memory_operands(operands, 4)
        }
        Spv::Line | Spv::CompositeExtract => by_place(&|place| place < 1),
        Spv::CompositeInsert | Spv::VectorShuffle | Spv::LoopMerge => by_place(&|place| place < 2),
        Spv::BranchConditional => by_place(&|place| place < 3),
        _ if ONLY_IDS.iter().any(|&(first, last)| within(op, first, last)) => by_place(&|_| true),
        _ => {
            let &(.., literal) =
                ONE_LITERAL.iter().find(|&&(first, last, _)| within(op, first, last))?;
            by_place(&|place| place != literal)
        }
    }
}

fn with_memory_operands(operands: &[u32], leading_ids: usize) -> Option<Vec<bool>> {
    let scoped = MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
    let mut ids = vec![true; leading_ids];
    while let Some(&mask) = operands.get(ids.len()) {
        let mask = MemoryAccess::from_bits(mask).filter(|mask| mask.bits() < 1 << 16)?;
        ids.push(false);
        ids.extend(mask.contains(MemoryAccess::ALIGNED).then_some(false));
        ids.extend((mask & scoped).iter().map(|_| true));
    }
    ids.truncate(operands.len());
    Some(ids)
}

/// Whether one of the literals of an `OpSwitch` case, each with its low word first, is this value.
pub(super) fn case_matches(literals: &[&[u32]], selector: Scalar) -> bool {
    literals.iter().any(|literal| {
        let bits = literal.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word));
        Scalar::new(selector.size(), bits) == selector
    })
}

pub(super) fn is_pure(op: Spv) -> bool {
    PURE.iter().any(|&(first, last)| within(op, first, last))
}

/// Whether it reads a texture at float coordinates.
pub(super) fn is_sample(op: Spv) -> bool {
    within(op, Spv::ImageSampleImplicitLod, Spv::ImageDrefGather) && op != Spv::ImageFetch
        || within(op, Spv::ImageSparseSampleImplicitLod, Spv::ImageSparseDrefGather)
            && op != Spv::ImageSparseFetch
}

pub(super) fn is_derivative(op: Spv) -> bool {
    within(op, Spv::DPdx, Spv::FwidthCoarse)
}
