#include "core/random.hpp"

#include <gtest/gtest.h>

namespace pansurv {

// From NumPy, which starts one block later: Philox(counter=[0, 11, 5, 0], key=[42, 7]).random_raw(4)
TEST(Random, IsPhilox) {
  Random random(42, Purpose::resample, 11, 5);
  for (int skipped = 0; skipped < 4; ++skipped) random.bits();
  EXPECT_EQ(random.bits(), 0xe5acdfa856b19052);
  EXPECT_EQ(random.bits(), 0xcb1c14d183d81867);
  EXPECT_EQ(random.bits(), 0xed04f901e4dc3bab);
  EXPECT_EQ(random.bits(), 0x917c4ef963e57e14);
}

}  // namespace pansurv
