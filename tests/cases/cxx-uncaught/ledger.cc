#include <stdexcept>
#include <string>

namespace bank
{
struct Overdrawn : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Ledger {
    int balance = 10;
    void withdraw(int amount)
    {
        std::string shortfall = "short by " + std::to_string(amount - balance);
        if (amount > balance)
            throw Overdrawn(shortfall); //@ bank::Ledger::withdraw amount=42
    }
};
} // namespace bank

int main()
{
    bank::Ledger().withdraw(42); //@ main
    return 0;
}
