"""kubectl etcd. Only its command line is public: any module here may change."""
