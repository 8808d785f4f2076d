// A column store's join, filter and two kinds of grouping:
//
//   SELECT region, SUM(cents) FROM sales JOIN stores ON store = id GROUP BY region
//   SELECT day, MAX(cents) FROM sales WHERE cents < ? GROUP BY day ORDER BY day
#include <accy/accy.hpp>
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <map>
#include <random>
#include <vector>

namespace {

using Column = std::vector<std::int32_t>;
using Sums = std::vector<std::int64_t>;

constexpr int kRegions = 8;

struct Stores {
  Column id;  // ascending
  Column region;
};

struct Sales {
  Column day;
  Column store;  // an id of Stores
  Column cents;
};

struct Records {
  Column day;
  Column cents;

  bool operator==(const Records&) const = default;
};

template <class Vector>
accy::Tensor column(Vector& values) {
  return accy::view(values.data(), {values.size()});
}

// Keys that count from 0 need no sort.
Sums sums_by_region(const Sales& sales, const Stores& stores) {
  Column row(sales.store.size());
  Column region(sales.store.size());
  accy::run(accy::SearchSorted{}, {column(stores.id), column(sales.store), column(row)});
  accy::run(accy::Gather{}, {column(stores.region), column(row), column(region)});

  // The output's type sets that of the sums, which would overflow 32 bits.
  Sums sums(kRegions);
  accy::run(accy::Scatter{.combine = "sum"}, {column(sales.cents), column(region), column(sums)});
  return sums;
}

// Any other keys are sorted, which makes each group a run.
Records records_by_day(const Sales& sales, std::int32_t limit) {
  const std::size_t rows = sales.day.size();
  std::int64_t count = 0;
  const accy::Tensor counted = accy::view(&count, {});

  // The parameter is a scalar tensor, so one compiled kernel serves all its values.
  const accy::Buffer mask = accy::empty(accy::DType::boolean, {rows});
  accy::run(accy::Map{"e0 < e1"}, {column(sales.cents), accy::view(&limit, {}), mask});
  Column day(rows);
  Column cents(rows);
  accy::run(accy::Compact{}, {column(sales.day), mask, column(day), counted});
  accy::run(accy::Compact{}, {column(sales.cents), mask, column(cents), counted});
  day.resize(count);
  cents.resize(count);

  accy::run(accy::Sort{}, {column(day), column(cents), column(day), column(cents)});
  Records records{.day = Column(count), .cents = {}};
  Column offsets(count + 1);
  accy::run(accy::RunLengthEncode{}, {column(day), column(records.day), column(offsets), counted});
  records.day.resize(count);
  records.cents.resize(count);
  offsets.resize(count + 1);
  accy::run(accy::SegmentReduce{.combine = "max"},
            {column(cents), column(offsets), column(records.cents)});
  return records;
}

Sums sums_by_plain_loops(const Sales& sales, const Stores& stores) {
  Sums sums(kRegions);
  for (std::size_t row = 0; row < sales.store.size(); ++row) {
    const auto store = std::ranges::lower_bound(stores.id, sales.store[row]) - stores.id.begin();
    sums[stores.region[store]] += sales.cents[row];
  }
  return sums;
}

Records records_by_plain_loops(const Sales& sales, std::int32_t limit) {
  std::map<std::int32_t, std::int32_t> best;
  for (std::size_t row = 0; row < sales.day.size(); ++row) {
    if (sales.cents[row] >= limit) continue;
    best[sales.day[row]] = std::max(best[sales.day[row]], sales.cents[row]);
  }
  Records records;
  for (const auto& [day, cents] : best) {
    records.day.push_back(day);
    records.cents.push_back(cents);
  }
  return records;
}

}  // namespace

int main() {
  std::mt19937 random(1);
  Stores stores;
  for (int id = 0; stores.id.size() < 500; id += 1 + random() % 1000) {
    stores.id.push_back(id);
    stores.region.push_back(random() % kRegions);
  }
  Sales sales;
  for (int row = 0; row < 1'000'000; ++row) {
    sales.day.push_back(random() % 3650);
    sales.store.push_back(stores.id[random() % stores.id.size()]);
    sales.cents.push_back(random() % 100'000);
  }

  const Sums sums = sums_by_region(sales, stores);
  for (int region = 0; region < kRegions; ++region) {
    std::printf("region %d sold for %.2f\n", region, sums[region] / 100.0);
  }
  bool right = sums == sums_by_plain_loops(sales, stores);
  // No sale is below the last limit.
  for (const int limit : {50'000, 100, 0}) {
    const Records records = records_by_day(sales, limit);
    std::printf("%zu days had a sale below %.2f\n", records.day.size(), limit / 100.0);
    right &= records == records_by_plain_loops(sales, limit);
  }
  std::puts(right ? "Plain loops agree." : "WRONG: plain loops give another report");
  return right ? 0 : 1;
}
