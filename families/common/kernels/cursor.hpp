// Steps through a Walk's positions in order, without the divisions that Walk::at takes for each.
#pragma once

template <int Rank, int Tensors>
class Cursor {
 public:
  ACCY_FN Cursor(const Walk<Rank, Tensors>& walk, Index position) : walk_(walk) {
#pragma nounroll
    for (int axis = Rank - 1; position != 0 && axis >= 0; --axis) {
      indices_[axis] = Index(u64(position) % u64(walk.sizes[axis]));
      position = Index(u64(position) / u64(walk.sizes[axis]));
      move(axis, indices_[axis]);
    }
  }

  // The tensor's offset, in elements.
  ACCY_FN Index operator[](int tensor) const { return offsets_[tensor]; }

  // After the last position comes the first.
  ACCY_FN void next() {
#pragma nounroll
    for (int axis = Rank - 1; axis >= 0; --axis) {
      if (++indices_[axis] < walk_.sizes[axis]) return move(axis, 1);
      move(axis, 1 - indices_[axis]);
      indices_[axis] = 0;
    }
  }

 private:
  ACCY_FN void move(int axis, Index steps) {
#pragma unroll
    for (int t = 0; t < Tensors; ++t) offsets_[t] += steps * walk_.strides[t][axis];
  }

  const Walk<Rank, Tensors>& walk_;
  Index indices_[Rank] = {};
  Index offsets_[Tensors] = {};
};
