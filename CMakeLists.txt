cmake_minimum_required(VERSION 3.18)
project(hazardctl LANGUAGES CXX)

option(HAZARDCTL_PYTHON "Build the Python module" ON)
option(HAZARDCTL_TENSORRT "Give the Python module a TensorRT back end, if its headers are found" ON)
option(HAZARDCTL_TESTS "Build the core's tests; needs doctest's header" OFF)
option(HAZARDCTL_COVERAGE "Count the branches that the tests take in the mode and fault code" OFF)
string(COMPARE NOTEQUAL "${SKBUILD}" "" built_by_pip)
option(HAZARDCTL_UNITY "Compile many files as one: much faster from scratch, slower after an edit" ${built_by_pip})
set(HAZARDCTL_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -fno-math-errno)
if(HAZARDCTL_SANITIZE)
  add_compile_options(-fsanitize=${HAZARDCTL_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${HAZARDCTL_SANITIZE})
endif()
# Parsing and instantiating Eigen and pybind11 again for each file would be most of the build.
set(CMAKE_UNITY_BUILD ${HAZARDCTL_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 28)
set(CMAKE_DISABLE_PRECOMPILE_HEADERS ${HAZARDCTL_UNITY})
if(HAZARDCTL_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-subobject-linkage)  # It takes an included .cpp file for a header.
endif()

find_package(Threads REQUIRED)
if(HAZARDCTL_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.metadata as m; print(m.distribution('cmeel-eigen').locate_file('cmeel.prefix/include'))"
    OUTPUT_VARIABLE wheel_includes OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_path(EIGEN_INCLUDE_DIR Eigen/Core HINTS "${wheel_includes}" PATH_SUFFIXES eigen3 REQUIRED)

file(GLOB core_sources CONFIGURE_DEPENDS cpp/*/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/cpp/((bindings|tests)/[^/]+|guard/main.cpp)$")
if(HAZARDCTL_SANITIZE AND NOT HAZARDCTL_PYTHON)  # No test of the core runs these, so a sanitizer would find nothing.
  list(FILTER core_sources EXCLUDE REGEX "/cpp/(training|probe)/")
endif()
if(HAZARDCTL_COVERAGE)
  # A header is counted only if every file that calls it is, so some tests are here too.
  file(GLOB counted_sources CONFIGURE_DEPENDS cpp/safety/*.cpp cpp/control/*.cpp cpp/tests/control_loop_test.cpp
       cpp/tests/clock_watch_test.cpp cpp/tests/torque_limit_test.cpp)
  list(REMOVE_ITEM core_sources ${counted_sources})
endif()
add_library(hazardctl_core STATIC ${core_sources})
target_include_directories(hazardctl_core PUBLIC cpp)
target_include_directories(hazardctl_core SYSTEM PUBLIC "${EIGEN_INCLUDE_DIR}")
target_link_libraries(hazardctl_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_precompile_headers(hazardctl_core PRIVATE cpp/robot/geometry.hpp)

# A recording's snapshots are the controller's bytes, so they fit only a build from the same headers.
file(GLOB state_headers cpp/control/*.hpp cpp/estimation/*.hpp cpp/gait/*.hpp cpp/policy/*.hpp cpp/robot/*.hpp
     cpp/safety/*.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${state_headers})
foreach(header ${state_headers})
  file(READ ${header} text)
  string(SHA1 headers_digest "${headers_digest}${text}")
endforeach()
set_source_files_properties(cpp/recording/headers_digest.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_DEFINITIONS HAZARDCTL_HEADERS_DIGEST="${headers_digest}")

if(HAZARDCTL_PYTHON)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_compile_options(_core PRIVATE -O1)
  target_link_libraries(_core PRIVATE hazardctl_core)
  if(HAZARDCTL_TENSORRT)
    add_subdirectory(cpp/policy/tensorrt)
  endif()
  if(TARGET hazardctl_tensorrt)
    target_link_libraries(_core PRIVATE hazardctl_tensorrt)
  endif()
  add_executable(hazardctl-guard cpp/guard/main.cpp)
  target_link_libraries(hazardctl-guard PRIVATE hazardctl_core)
  install(TARGETS _core hazardctl-guard DESTINATION hazardctl)
  # An editable install reads the checkout's own models.
  if(NOT SKBUILD_STATE STREQUAL "editable")
    install(DIRECTORY models/ DESTINATION hazardctl/models FILES_MATCHING PATTERN "*.onnx" PATTERN "*.md" PATTERN "*.pt")
  endif()
endif()

if(HAZARDCTL_TESTS)
  file(GLOB test_sources CONFIGURE_DEPENDS cpp/tests/*.cpp)
  list(REMOVE_ITEM test_sources "" ${counted_sources})
  add_executable(core_tests ${test_sources})
  set_source_files_properties(cpp/tests/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
  target_link_libraries(core_tests PRIVATE hazardctl_core)
  target_compile_definitions(core_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
  target_precompile_headers(core_tests PRIVATE cpp/robot/geometry.hpp)
  # To count allocations, and to run the control loop on a made-up clock.
  target_link_options(core_tests PRIVATE "LINKER:--wrap=malloc,--wrap=_Znwm,--wrap=clock_gettime")
  if(HAZARDCTL_COVERAGE)
    # Only without optimisation are the compiler's branches those of the source.
    add_library(counted OBJECT ${counted_sources})
    target_compile_options(counted PRIVATE -O0 --coverage)
    target_compile_definitions(counted PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
    target_link_libraries(counted PRIVATE hazardctl_core)
    target_link_libraries(core_tests PRIVATE counted --coverage)
  endif()
endif()
