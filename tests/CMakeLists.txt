find_package(GTest REQUIRED)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(pansurv_tests ${sources})
target_include_directories(pansurv_tests PRIVATE unit)
target_compile_definitions(pansurv_tests PRIVATE PANSURV_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests only call the optimised libraries, and compile several times faster this way.
target_compile_options(pansurv_tests PRIVATE -O0)
target_link_libraries(pansurv_tests PRIVATE pansurv_layers GTest::gmock rapidcheck)

foreach(ranks 1 2 3)
  add_test(NAME unit_on_${ranks}_ranks
    COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:pansurv_tests>)
  set_tests_properties(unit_on_${ranks}_ranks PROPERTIES TIMEOUT 300 PROCESSORS ${ranks} ENVIRONMENT
    "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;OMPI_MCA_rmaps_base_oversubscribe=1;PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe")
endforeach()

if(CMAKE_BUILD_TYPE STREQUAL "Fuzz")
  add_executable(import_fuzz fuzz/import_fuzz.cpp)
  target_link_libraries(import_fuzz PRIVATE pansurv_import)
  target_link_options(import_fuzz PRIVATE -fsanitize=fuzzer)
endif()
