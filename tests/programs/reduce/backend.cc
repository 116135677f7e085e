// Crashes in a function whose name says that it is LLVM's.
namespace llvm
{
void select(volatile int *nowhere)
{
    *nowhere = 1;
}
} // namespace llvm

int main()
{
    llvm::select(nullptr);
}
