#include "operator/explain/top_list.h"
#include "test/unit/books.h"

namespace allot::test {
namespace {

std::vector<inspect::TopRow> TopWith(std::vector<Reading> readings) {
  Books books;
  books.Add(NodeSpec{"n", 2});
  books.Add(ReservationOf("n", "g"));
  books.Add(InGroup(Sharer("p", "0.5"), "n", "g"));
  return inspect::ListTop(books.cluster, {.by_node = {{"n", std::move(readings)}}});
}

TEST(TopTest, SuggestsASmallerShareOnlyWhereALongWatchedPeakAllows) {
  const auto suggested = [](std::int64_t peak, Duration watched) {
    return TopWith({{"p", "GPU-g", 10, peak, 0, watched}}).at(0).suggested_mib;
  };
  EXPECT_EQ(suggested(3000, 60min), 3840);
  EXPECT_EQ(suggested(7680, 60min), 9216);  // Three quarters of its 12288.
  EXPECT_EQ(suggested(7700, 60min), 0);
  EXPECT_EQ(suggested(3000, 59min), 0);
  EXPECT_EQ(suggested(0, 60min), 0);
  EXPECT_EQ(TopWith({}).at(0).suggested_mib, 0);
}

TEST(TopTest, UseOfAGpuThatThePodDidNotBookHasARowOfItsOwn) {
  const std::vector<inspect::TopRow> rows =
      TopWith({{"p", "GPU-other", 700}, {"p", "GPU-g", 10}, {"gone", "GPU-g", 5}});
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(std::tuple(rows[0].gpu, rows[0].holding.mib, rows[0].holding.reading->mib),
            std::tuple("GPU-g", 12288, 10));
  EXPECT_EQ(std::tuple(rows[1].gpu, rows[1].holding.mib, rows[1].holding.reading->mib),
            std::tuple("GPU-other", 0, 700));
}

}  // namespace
}  // namespace allot::test
