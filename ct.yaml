# For chart-testing. The library chart is tested as the dependency of chart/.
chart-dirs: [.]
validate-maintainers: false
