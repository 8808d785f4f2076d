// The CPU's algorithms. Each offers its configurations, from the file of its name.
#pragma once

#include "families/matmul/problem.hpp"

namespace accy::matmul {

void offer_packed(Catalog<Shape>& catalog);
void offer_direct(Catalog<Shape>& catalog);
void offer_exact(Catalog<Shape>& catalog);
void offer_stream(Catalog<Shape>& catalog);
void offer_dot(Catalog<Shape>& catalog);
void offer_gram(Catalog<Shape>& catalog);

}  // namespace accy::matmul
