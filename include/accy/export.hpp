#pragma once

#define ACCY_API __attribute__((visibility("default")))
