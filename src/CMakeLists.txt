set(MPI_CXX_SKIP_MPICXX ON)
set(HDF5_PREFER_PARALLEL ON)
find_package(MPI REQUIRED COMPONENTS C CXX)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(HDF5 1.10.2 REQUIRED COMPONENTS C)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
find_package(Eigen3 REQUIRED)
find_package(fmt REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Iconv REQUIRED)
# Debian 12 has no Arrow, so a build may go without.
find_package(Parquet CONFIG QUIET)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GENETICS REQUIRED IMPORTED_TARGET libzstd sqlite3)
find_path(MUPARSER_INCLUDE_DIR muParser.h REQUIRED)
find_library(MUPARSER_LIBRARY muparser REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_path(DEFLATE_INCLUDE_DIR libdeflate.h REQUIRED)
find_library(DEFLATE_LIBRARY deflate REQUIRED)
pkg_check_modules(PETSC REQUIRED IMPORTED_TARGET PETSc>=3.18)
# oneDNN's own CMake file asks for OpenCL on Debian, which the CPU engine does not need.
find_path(DNNL_INCLUDE_DIR dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)
find_path(ISAL_INCLUDE_DIR isa-l/igzip_lib.h REQUIRED)
find_library(ISAL_LIBRARY isal REQUIRED)

include(cpu_levels.cmake)

add_library(pansurv_settings INTERFACE)
target_include_directories(pansurv_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(pansurv_settings SYSTEM INTERFACE
  ${DNNL_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(pansurv_settings INTERFACE
  MPI::MPI_CXX OpenMP::OpenMP_CXX HDF5::HDF5 Boost::program_options
  Eigen3::Eigen fmt::fmt PkgConfig::PETSC ${DNNL_LIBRARY})
# NaN marks missing values, so -ffast-math is out; these two flags let loops vectorise without it.
target_compile_options(pansurv_settings INTERFACE
  -march=$<IF:$<BOOL:${own_march}>,${own_march},${PANSURV_MARCH}> -fno-math-errno -fno-trapping-math -Wall -Wextra
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized -Wno-restrict>
  $<$<BOOL:${PANSURV_WERROR}>:-Werror>)

if(CMAKE_UNITY_BUILD)
  # GCC takes the included sources for headers, and warns of their file-local types.
  target_compile_options(pansurv_settings INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()

# Each folder is one library, and may use only the folders before it.
set(PANSURV_LAYERS
  core parallel gpu stats parameters storage tables cohort simulate import survival metrics solvers neural trees features scan
  models plan fitting analyses commands)
set(below pansurv_settings)
foreach(layer IN LISTS PANSURV_LAYERS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  add_library(pansurv_${layer} STATIC ${sources})
  target_link_libraries(pansurv_${layer} PUBLIC ${below})
  set(below pansurv_${layer})
endforeach()
# The analyses are too large for one translation unit, so each has its own.
set_target_properties(pansurv_analyses PROPERTIES UNITY_BUILD_MODE GROUP)
get_target_property(sources pansurv_analyses SOURCES)
foreach(source IN LISTS sources)
  string(REGEX REPLACE ".*/analyses/([^/]+)/.*" "\\1" analysis ${source})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${analysis})
endforeach()
target_include_directories(pansurv_tables SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE_DIR} ${ISAL_INCLUDE_DIR})
target_link_libraries(pansurv_gpu PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(pansurv_storage SYSTEM PRIVATE ${DEFLATE_INCLUDE_DIR})
target_link_libraries(pansurv_storage PRIVATE ${DEFLATE_LIBRARY})
target_include_directories(pansurv_parameters SYSTEM PRIVATE ${MUPARSER_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(pansurv_parameters PRIVATE ${MUPARSER_LIBRARY} ${UTF8PROC_LIBRARY})
target_include_directories(pansurv_import SYSTEM PRIVATE ${DEFLATE_INCLUDE_DIR})
target_link_libraries(pansurv_import PRIVATE ZLIB::ZLIB PkgConfig::GENETICS ${DEFLATE_LIBRARY})
target_link_libraries(pansurv_tables PRIVATE ${ISAL_LIBRARY} Iconv::Iconv)
set_source_files_properties(tables/read/parquet_source.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(Parquet_FOUND)
  target_compile_definitions(pansurv_tables PRIVATE PANSURV_PARQUET)
  target_link_libraries(pansurv_tables PRIVATE Parquet::parquet_shared)
else()
  message(STATUS "Arrow's Parquet library was not found, so pansurv will read only text tables")
endif()
add_library(pansurv_layers INTERFACE)
target_link_libraries(pansurv_layers INTERFACE ${below})

# Looked up at every build, so that results never carry an earlier commit than the code that made them.
add_custom_target(pansurv_commit
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION} -DCPU=${PANSURV_MARCH}
          -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/build_stamp.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/core/build_stamp.cmake
  BYPRODUCTS ${CMAKE_CURRENT_BINARY_DIR}/build_stamp.cpp)
target_sources(pansurv_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/build_stamp.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/build_stamp.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(pansurv_core pansurv_commit)

add_executable(pansurv main.cpp)
target_link_libraries(pansurv PRIVATE pansurv_layers)
# Resolved now, since a system with several MPIs may later point the plain name at another.
file(REAL_PATH "${MPIEXEC_EXECUTABLE}" launcher)
target_compile_definitions(pansurv_parallel PRIVATE PANSURV_MPIEXEC="${launcher}")
add_other_cpu_levels()
if(PANSURV_CUDA)
  include(cuda.cmake)
endif()
