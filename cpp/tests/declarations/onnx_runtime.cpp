// Compiles only if policy/onnx_api.hpp agrees with ONNX Runtime's header.
#include <onnxruntime_c_api.h>

#include "policy/onnx_api.hpp"
#include "tests/declarations/translate.hpp"

namespace ort = hazardctl::ort;

TRANSLATE(OrtAllocator, ort::Allocator);
TRANSLATE(OrtApi, ort::Table);
TRANSLATE(OrtApiBase, ort::ApiBase);
TRANSLATE(OrtEnv, ort::Env);
TRANSLATE(OrtMemoryInfo, ort::MemoryInfo);
TRANSLATE(OrtModelMetadata, ort::Metadata);
TRANSLATE(OrtRunOptions, ort::RunOptions);
TRANSLATE(OrtSession, ort::Session);
TRANSLATE(OrtSessionOptions, ort::SessionOptions);
TRANSLATE(OrtStatus, ort::Status);
TRANSLATE(OrtTensorTypeAndShapeInfo, ort::TensorInfo);
TRANSLATE(OrtTypeInfo, ort::TypeInfo);
TRANSLATE(OrtValue, ort::Value);

static_assert(std::is_same_v<Ours<decltype(&OrtGetApiBase)>, ort::GetApiBase>);
SAME_FIELD(OrtApiBase, GetApi, ort::ApiBase, get_api);
SAME_FIELD(OrtApiBase, GetVersionString, ort::ApiBase, get_version_string);

static_assert(ort::kApiVersion == ORT_API_VERSION);
static_assert(ort::kLogFatalOnly == ORT_LOGGING_LEVEL_FATAL);
static_assert(ort::kFloatElement == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
static_assert(ort::kDeviceAllocator == OrtDeviceAllocator);
static_assert(ort::kDefaultMemory == OrtMemTypeDefault);

#define SAME_ENTRY(name)                                                               \
  static_assert(offsetof(OrtApi, name) == ort::name::kIndex * sizeof(void*) &&         \
                    std::is_same_v<Ours<decltype(OrtApi::name)>, ort::name::Function>, \
                #name)

SAME_ENTRY(GetErrorMessage);
SAME_ENTRY(CreateEnv);
SAME_ENTRY(DisableTelemetryEvents);
SAME_ENTRY(CreateSession);
SAME_ENTRY(Run);
SAME_ENTRY(CreateSessionOptions);
SAME_ENTRY(SetSessionLogSeverityLevel);
SAME_ENTRY(SetIntraOpNumThreads);
SAME_ENTRY(SetInterOpNumThreads);
SAME_ENTRY(SessionGetInputCount);
SAME_ENTRY(SessionGetOutputCount);
SAME_ENTRY(SessionGetInputTypeInfo);
SAME_ENTRY(SessionGetOutputTypeInfo);
SAME_ENTRY(SessionGetInputName);
SAME_ENTRY(SessionGetOutputName);
SAME_ENTRY(CreateTensorWithDataAsOrtValue);
SAME_ENTRY(CastTypeInfoToTensorInfo);
SAME_ENTRY(GetTensorElementType);
SAME_ENTRY(GetDimensionsCount);
SAME_ENTRY(GetDimensions);
SAME_ENTRY(CreateCpuMemoryInfo);
SAME_ENTRY(AllocatorFree);
SAME_ENTRY(GetAllocatorWithDefaultOptions);
SAME_ENTRY(ReleaseEnv);
SAME_ENTRY(ReleaseStatus);
SAME_ENTRY(ReleaseMemoryInfo);
SAME_ENTRY(ReleaseSession);
SAME_ENTRY(ReleaseValue);
SAME_ENTRY(ReleaseTypeInfo);
SAME_ENTRY(ReleaseSessionOptions);
SAME_ENTRY(SessionGetModelMetadata);
SAME_ENTRY(ModelMetadataLookupCustomMetadataMap);
SAME_ENTRY(ReleaseModelMetadata);
SAME_ENTRY(AddSessionConfigEntry);
