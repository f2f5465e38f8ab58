// An aligned struct moves in one access, though LLVM splits it into its members.
// optimized 1: load.
// optimized 1: store.
typedef struct __attribute__((aligned(16))) {
    uint next, count;
    float weight, total;
} Node;

kernel void k(global Node *nodes) {
    Node node = nodes[get_global_id(0)];
    node.count++;
    node.total += node.weight;
    nodes[node.next] = node;
}
