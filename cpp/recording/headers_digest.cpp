// A file to itself, since it is compiled again whenever one of the controller's headers changes.
#ifndef HAZARDCTL_HEADERS_DIGEST
#define HAZARDCTL_HEADERS_DIGEST __DATE__ __TIME__  // Without CMake, a build fits only itself.
#endif

namespace hazardctl {

extern const char* const kHeadersDigest;
const char* const kHeadersDigest = HAZARDCTL_HEADERS_DIGEST;

}  // namespace hazardctl
