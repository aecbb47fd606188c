#include <gtest/gtest.h>

#include <cstdlib>

#include "parallel/communicator.hpp"
#include "parallel/runtime.hpp"

int main(int argc, char** argv) {
  // One seed for every rank, so that they all draw the same cases.
  setenv("RC_PARAMS", "seed=20270102 max_success=40", 0);
  testing::InitGoogleTest(&argc, argv);
  const pansurv::Runtime runtime(argc, argv);
  if (!pansurv::Communicator::world().is_root()) GTEST_FLAG_SET(brief, true);
  return RUN_ALL_TESTS();
}
