#include <accy/accy.h>
#include <stdio.h>

int main(void) {
  int32_t keys[] = {3, 1, 2};
  const int64_t length = 3;
  const accy_tensor row = {
      .struct_size = sizeof row, .data = keys, .dtype = ACCY_I32, .rank = 1, .shape = &length};
  const accy_tensor tensors[] = {row, row};
  accy_op* sort;
  if (accy_op_create("sort", &sort) || accy_run(NULL, sort, tensors, 2, NULL)) {
    fprintf(stderr, "%s\n", accy_error_message());
    return 1;
  }
  accy_op_destroy(sort);
  printf("%d %d %d\n", keys[0], keys[1], keys[2]);
  return 0;
}
