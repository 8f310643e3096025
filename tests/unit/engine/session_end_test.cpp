#include <gtest/gtest.h>

#include <thread>

#include "small_lake.h"

namespace lochan::engine {
namespace {

// Other threads begin a query as soon as it is bound, and here spend a while on its deleted positions.
TEST(SessionEnd, AQueryThatNobodyReadsIsStoppedFirst) {
  SmallLake lake(2);
  for (int round = 0; round < 10; ++round) {
    lake.append("t", "SELECT range AS n FROM range(400000)");
    lake.change("t", "DELETE FROM a.t WHERE n % 10 > 0");
    EXPECT_EQ(lake.session->query("SELECT sum(n) AS n FROM a.t")->columns().size(), 1);
    std::this_thread::sleep_for(std::chrono::microseconds(500 * round));
    lake.clear();
  }
}

}  // namespace
}  // namespace lochan::engine
