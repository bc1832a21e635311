// Finds the two most alike of some made-up words:
//
//     tunewright llvm examples/loops/words.cpp --function text::distance

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>
#include <vector>

namespace text {

template <class Count> int distance(const std::vector<Count> &a, const std::vector<Count> &b) {
    int sum = 0;
    for (std::size_t i = 0; i < a.size(); i++)
        sum += std::abs(a[i] - b[i]);
    return sum;
}

// How often each pair of letters occurs.
std::vector<std::uint8_t> pairs(const std::string &word) {
    std::vector<std::uint8_t> counts(32 * 32);
    for (std::size_t i = 1; i < word.size(); i++)
        counts[word[i - 1] % 32 * 32 + word[i] % 32]++;
    return counts;
}

} // namespace text

int main() {
    std::map<std::string, std::vector<std::uint8_t>> words;
    for (std::uint64_t seed = 1; words.size() < 1000; seed = seed * 6364136223846793005u + 1) {
        std::string word = std::to_string(seed);
        words[word] = text::pairs(word);
    }

    std::pair<int, std::string> best{1 << 30, ""};
    for (auto one = words.begin(); one != words.end(); ++one)
        for (auto other = words.begin(); other != one; ++other)
            if (int distance = text::distance(one->second, other->second); distance < best.first)
                best = {distance, one->first + " " + other->first};
    std::cout << best.first << " " << best.second << "\n";
}
