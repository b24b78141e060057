// Greedy NMS in C++, and the few lines that let detspec call it.
//
//   c++ -std=c++17 examples/cpp/nms.cpp -o nms
//   detspec verify nms --command ./nms
//   detspec verify nms --command "./nms --no-clamp"    # a common mistake, to see a finding

#include <algorithm>
#include <array>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

using Box = std::array<float, 4>;  // x1, y1, x2, y2

float area(const Box& box) { return (box[2] - box[0]) * (box[3] - box[1]); }

float iou(const Box& a, const Box& b, bool clamp) {
    float width = std::min(a[2], b[2]) - std::max(a[0], b[0]);
    float height = std::min(a[3], b[3]) - std::max(a[1], b[1]);
    float shared = clamp ? std::max(width, 0.0f) * std::max(height, 0.0f) : width * height;
    return shared / (area(a) + area(b) - shared);
}

std::vector<int> nms(const std::vector<Box>& boxes, const std::vector<float>& scores,
                     float threshold, bool clamp) {
    std::vector<int> order(boxes.size()), kept;
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return scores[a] > scores[b]; });
    for (int candidate : order) {
        auto suppresses = [&](int k) { return iou(boxes[k], boxes[candidate], clamp) > threshold; };
        if (std::none_of(kept.begin(), kept.end(), suppresses)) kept.push_back(candidate);
    }
    return kept;
}

int main(int argc, char** argv) {
    const bool clamp = !(argc > 1 && std::string(argv[1]) == "--no-clamp");
    for (std::string line; std::getline(std::cin, line);) {
        const auto request = nlohmann::json::parse(line);
        const auto& input = request.at("input");
        nlohmann::json answer = {{"id", request.at("id")}};
        if (request.at("operation") != "nms" || input.at("boxes").at("dtype") != "float32") {
            answer["error"] = "this program does nms in float32";
        } else {
            answer["output"] = nms(input.at("boxes").at("data"), input.at("scores").at("data"),
                                   input.at("iou_threshold"), clamp);
        }
        std::cout << answer << std::endl;  // endl flushes, and detspec is waiting
    }
}
