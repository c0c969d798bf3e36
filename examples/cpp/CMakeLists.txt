# Builds against an installed Stridon:
#   cmake -S examples/cpp -B build/example -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/example

cmake_minimum_required(VERSION 4.4)
project(stridon_example LANGUAGES CXX)

find_package(stridon 0.1 REQUIRED)

add_executable(strongest_edges strongest_edges.cpp)
target_link_libraries(strongest_edges PRIVATE stridon::stridon)

add_executable(run_network run_network.cpp)
target_link_libraries(run_network PRIVATE stridon::stridon)
