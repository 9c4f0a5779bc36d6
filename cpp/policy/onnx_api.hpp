// The part of ONNX Runtime's C interface that we call. Its wheels carry no headers; .ci/check-declarations compares
// this file with the makers' own.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hazardctl::ort {

struct Allocator;
struct Env;
struct MemoryInfo;
struct Metadata;
struct RunOptions;
struct Session;
struct SessionOptions;
struct Status;
struct TensorInfo;
struct TypeInfo;
struct Value;
struct Table;  // An array of function pointers that only grows from one release to the next.

struct ApiBase {
  const Table* (*get_api)(uint32_t version);
  const char* (*get_version_string)();
};
using GetApiBase = const ApiBase* (*)();

constexpr uint32_t kApiVersion = 20;
constexpr int kLogFatalOnly = 4;
constexpr int kFloatElement = 1;
constexpr int kDeviceAllocator = 0;
constexpr int kDefaultMemory = 0;

template <size_t Index, class Signature>
struct Entry {
  static constexpr size_t kIndex = Index;
  using Function = Signature*;
};

using GetErrorMessage = Entry<2, const char*(const Status*)>;
using CreateEnv = Entry<3, Status*(int, const char*, Env**)>;
using DisableTelemetryEvents = Entry<6, Status*(const Env*)>;
using CreateSession = Entry<7, Status*(const Env*, const char*, const SessionOptions*, Session**)>;
using Run = Entry<9, Status*(Session*, const RunOptions*, const char* const*, const Value* const*, size_t,
                             const char* const*, size_t, Value**)>;
using CreateSessionOptions = Entry<10, Status*(SessionOptions**)>;
using SetSessionLogSeverityLevel = Entry<22, Status*(SessionOptions*, int)>;
using SetIntraOpNumThreads = Entry<24, Status*(SessionOptions*, int)>;
using SetInterOpNumThreads = Entry<25, Status*(SessionOptions*, int)>;
using SessionGetInputCount = Entry<30, Status*(const Session*, size_t*)>;
using SessionGetOutputCount = Entry<31, Status*(const Session*, size_t*)>;
using SessionGetInputTypeInfo = Entry<33, Status*(const Session*, size_t, TypeInfo**)>;
using SessionGetOutputTypeInfo = Entry<34, Status*(const Session*, size_t, TypeInfo**)>;
using SessionGetInputName = Entry<36, Status*(const Session*, size_t, Allocator*, char**)>;
using SessionGetOutputName = Entry<37, Status*(const Session*, size_t, Allocator*, char**)>;
using CreateTensorWithDataAsOrtValue =
    Entry<49, Status*(const MemoryInfo*, void*, size_t, const int64_t*, size_t, int, Value**)>;
using CastTypeInfoToTensorInfo = Entry<55, Status*(const TypeInfo*, const TensorInfo**)>;
using GetTensorElementType = Entry<60, Status*(const TensorInfo*, int*)>;
using GetDimensionsCount = Entry<61, Status*(const TensorInfo*, size_t*)>;
using GetDimensions = Entry<62, Status*(const TensorInfo*, int64_t*, size_t)>;
using CreateCpuMemoryInfo = Entry<69, Status*(int, int, MemoryInfo**)>;
using AllocatorFree = Entry<76, Status*(Allocator*, void*)>;
using GetAllocatorWithDefaultOptions = Entry<78, Status*(Allocator**)>;
using ReleaseEnv = Entry<92, void(Env*)>;
using ReleaseStatus = Entry<93, void(Status*)>;
using ReleaseMemoryInfo = Entry<94, void(MemoryInfo*)>;
using ReleaseSession = Entry<95, void(Session*)>;
using ReleaseValue = Entry<96, void(Value*)>;
using ReleaseTypeInfo = Entry<98, void(TypeInfo*)>;
using ReleaseSessionOptions = Entry<100, void(SessionOptions*)>;
using SessionGetModelMetadata = Entry<111, Status*(const Session*, Metadata**)>;
using ModelMetadataLookupCustomMetadataMap = Entry<116, Status*(const Metadata*, Allocator*, const char*, char**)>;
using ReleaseModelMetadata = Entry<118, void(Metadata*)>;
using AddSessionConfigEntry = Entry<130, Status*(SessionOptions*, const char*, const char*)>;

template <class E>
typename E::Function function(const Table* table) noexcept {
  return reinterpret_cast<const typename E::Function*>(table)[E::kIndex];
}

}  // namespace hazardctl::ort
