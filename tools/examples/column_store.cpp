// A column store's filter, sort and running sum:
//
//   SELECT day, SUM(cents) OVER (ORDER BY day ROWS UNBOUNDED PRECEDING)
//   FROM sales WHERE region = ? AND cents >= ? ORDER BY day
#include <accy/accy.hpp>
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

namespace {

struct Sales {
  std::vector<std::int32_t> day;
  std::vector<std::uint8_t> region;
  std::vector<std::int32_t> cents;
};

struct Report {
  std::vector<std::int32_t> day;
  std::vector<std::int64_t> total;

  bool operator==(const Report&) const = default;
};

template <class Vector>
accy::Tensor column(Vector& values) {
  return accy::view(values.data(), {values.size()});
}

Report query(const Sales& sales, std::uint8_t region, std::int32_t least_cents) {
  const std::size_t rows = sales.day.size();

  // The parameters are scalar tensors, so one compiled kernel serves all their values.
  const accy::Buffer mask = accy::empty(accy::DType::boolean, {rows});
  accy::run(accy::Map{"e0 == e1 && e2 >= e3"},
            {column(sales.region), accy::view(&region, {}), column(sales.cents),
             accy::view(&least_cents, {}), mask});

  std::vector<std::int32_t> day(rows);
  std::vector<std::int32_t> cents(rows);
  std::int64_t kept = 0;
  accy::run(accy::Compact{}, {column(sales.day), mask, column(day), accy::view(&kept, {})});
  accy::run(accy::Compact{}, {column(sales.cents), mask, column(cents), accy::view(&kept, {})});
  day.resize(kept);
  cents.resize(kept);

  // In place, and stable: the sales of one day keep their order.
  accy::run(accy::Sort{}, {column(day), column(cents), column(day), column(cents)});

  // The output's type sets that of the sums, which would overflow 32 bits.
  std::vector<std::int64_t> total(kept);
  accy::run(accy::Scan{}, {column(cents), column(total)});
  return {std::move(day), std::move(total)};
}

Report query_by_plain_loops(const Sales& sales, std::uint8_t region, std::int32_t least_cents) {
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < sales.day.size(); ++row) {
    if (sales.region[row] == region && sales.cents[row] >= least_cents) rows.push_back(row);
  }
  std::ranges::stable_sort(rows, {}, [&](std::size_t row) { return sales.day[row]; });
  Report report;
  std::int64_t total = 0;
  for (const std::size_t row : rows) {
    report.day.push_back(sales.day[row]);
    report.total.push_back(total += sales.cents[row]);
  }
  return report;
}

Sales random_sales(int rows, unsigned seed) {
  std::mt19937 generator(seed);
  Sales sales;
  for (int row = 0; row < rows; ++row) {
    sales.day.push_back(generator() % 3650);
    sales.region.push_back(generator() % 8);
    sales.cents.push_back(generator() % 100'000);
  }
  return sales;
}

}  // namespace

int main() {
  const Sales sales = random_sales(1'000'000, 1);
  // The last region has no sales.
  for (const int region : {0, 3, 8}) {
    const Report report = query(sales, region, 5000);
    std::printf("region %d: %zu sales of 50.00 or more, for %.2f in all\n", region,
                report.day.size(), report.total.empty() ? 0 : report.total.back() / 100.0);
    if (report != query_by_plain_loops(sales, region, 5000)) {
      std::puts("WRONG: plain loops give another report");
      return 1;
    }
  }
  std::puts("Plain loops agree.");
}
